// Package browser drives headless Chromium, for the tests and benchmarks of pages.
//
// If TAKT_SCREENSHOTS names a folder, tests save pictures of their pages there.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/takt/takt/internal/testenv"
)

// Programs are the names that Chromium goes by.
var Programs = []string{"chromium", "chromium-browser", "google-chrome"}

// Start returns a context for chromedp, whose browser can reach loopback only.
func Start(ctx context.Context, program string) (_ context.Context, stop func()) {
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, stopTab := chromedp.NewContext(ctx)
	return ctx, func() {
		_ = chromedp.Cancel(ctx) // politely first, so that it can delete its profile
		stopTab()
		stopBrowser()
	}
}

// patience bounds every wait. It is generous because only a failing test uses it up.
const patience = time.Minute

// Tab is a browser tab whose methods end the test if they fail.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// New starts a browser that lasts as long as the test. An uncaught exception,
// or anything that a page's security policy had to block, fails the test.
func New(t testing.TB) *Tab {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a browser")
	}
	ctx, stop := Start(context.Background(), testenv.Program(t, Programs...))
	var watcher sync.WaitGroup
	t.Cleanup(func() { stop(); watcher.Wait() })
	messages := chromedp.Console(ctx)
	watcher.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the page reports: %v", m)
			}
		}
	})
	tab := &Tab{t, ctx}
	tab.Resize(1280, 720)
	return tab
}

func run[T any](b *Tab, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
	return result
}

// act returns once the page has painted what came of the action.
func (b *Tab) act(what string, action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, what, action)
	Eval[bool](b, Painted)
}

// Painted is JavaScript for a promise that is kept once the next frame is done.
const Painted = `new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))`

// Eval returns the value of a JavaScript expression, awaiting it if need be.
func Eval[T any](b *Tab, expression string) T {
	b.t.Helper()
	return run(b, expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Open loads a page.
func (b *Tab) Open(url string) { b.t.Helper(); b.act(url, chromedp.Navigate(url)) }

// AcceptCertificates lets the tab reach a test's server, whose authority it does not know.
func (b *Tab) AcceptCertificates() {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}); err != nil {
		b.t.Fatal(err)
	}
}

// Resize sets the size of the window.
func (b *Tab) Resize(width, height int64) {
	b.t.Helper()
	b.act("resize", chromedp.EmulateViewport(width, height))
}

// Click clicks with the mouse, in the middle of the first element that matches.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	at := Eval[[2]float64](b, fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element.scrollIntoView({block: "nearest"});
		const box = element.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2] }`, selector))
	b.act("click "+selector, chromedp.MouseClickXY(at[0], at[1]))
}

// Paste puts text where the focus is, all at once.
func (b *Tab) Paste(text string) {
	b.t.Helper()
	Eval[bool](b, fmt.Sprintf(`document.execCommand("insertText", false, %q)`, text))
}

// Type presses keys.
func (b *Tab) Type(keys string) { b.t.Helper(); b.act("type "+keys, chromedp.KeyEvent(keys)) }

// Count returns the number of elements that match.
func (b *Tab) Count(selector string) int {
	b.t.Helper()
	return Eval[int](b, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector))
}

// Text returns the text of all the elements that match, a line each.
func (b *Tab) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("\n")`, selector))
}

// Await waits until the elements that match hold some text.
func (b *Tab) Await(selector, text string) {
	b.t.Helper()
	for start := time.Now(); !strings.Contains(b.Text(selector), text); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > patience {
			b.t.Fatalf("%s does not have %q:\n%.2000s", selector, text, b.Text(selector))
		}
	}
}

// Screenshot saves NAME.png if pictures were asked for.
func (b *Tab) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("TAKT_SCREENSHOTS"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".png"), run(b, "screenshot", chromedp.CaptureScreenshot()), 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
