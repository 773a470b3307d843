package web_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/browser"
	"github.com/takt/takt/takttest"
)

const markup = `<img id=planted src=x onerror=alert(1)>"/%#`

// page is a browser on a standby of a real cluster.
type page struct {
	*browser.Tab
	t       *testing.T
	cluster *takttest.Cluster
	client  *takt.Client
	waits   sync.WaitGroup
}

func TestInChromium(t *testing.T) {
	p := &page{Tab: browser.New(t), t: t, cluster: takttest.Start(t, 3, withStuckSite)}
	t.Cleanup(p.waits.Wait)
	p.client = p.cluster.Client(takt.TTL(time.Minute))
	standby := (p.cluster.Coordinator() + 1) % 3
	p.Open("http://" + p.cluster.Addr(standby))
	p.Await("#view", "coordinator")
	p.Await("tbody", "±")

	p.checkLocks()
	p.checkWaitGraph()
	p.checkLeaders()
	p.checkGroups()
	p.checkTransactions()
	p.checkManyLocks()

	p.tab("overview")
	p.cluster.Stop((standby + 1) % 3)
	p.Await("#view", "unreachable")
	p.Screenshot("web-overview")
	if err := p.client.Close(); err != nil {
		t.Error(err)
	}
	p.cluster.Stop(standby)
	p.Await("#problem", "does not answer")
	p.cluster.Restart(standby)
	p.Await("#state.good", "live")

	p.checkSigningIn()
}

func (p *page) tab(name string) { p.Click(`nav a[href="#` + name + `"]`) }

func (p *page) lock(name string, options ...takt.LockOption) *takt.Lock {
	p.t.Helper()
	l, err := p.client.Lock(p.t.Context(), name, options...)
	if err != nil {
		p.t.Fatal(err)
	}
	return l
}

// queue waits for a lock until it is granted or the test ends.
func (p *page) queue(name string, options ...takt.LockOption) {
	p.waits.Go(func() { _, _ = p.client.Lock(p.t.Context(), name, options...) })
}

func (p *page) checkLocks() {
	p.tab("locks")
	p.Await("#view", "No lock is held")
	p.lock("config", takt.Shared())
	p.lock("config", takt.Shared())
	p.lock("backup", takt.Note("pg_dump orders"))
	victim := p.lock(markup, takt.Note(markup))
	p.queue(markup, takt.Note("next in line"))
	for range 5 {
		p.queue("backup")
	}
	p.Await("#view", "and 1 more")
	p.Await("td.number", "5")
	p.Screenshot("web-locks")

	p.Click("#contended")
	p.awaitRows(2)
	p.Click("tbody a")
	p.Await("h2 .name", markup)
	p.Await("#view", "next in line")
	p.Click("[data-evict]")
	p.Await("#victim", markup)
	p.Screenshot("web-evict")
	p.Click("#cancel")
	if err := victim.Err(); err != nil || p.Count("#planted") > 0 {
		p.t.Fatalf("after Cancel the lock has error %v, and %d elements came from a name", err, p.Count("#planted"))
	}
	p.Click("[data-evict]")
	p.Click("#evict")
	p.Await("#notice", "Evicted")
	if <-victim.Context().Done(); !errors.Is(victim.Err(), takt.ErrEvicted) {
		p.t.Error(victim.Err())
	}
	_ = victim.Unlock() // it reports the eviction again
	p.Await("#view", "Queue: 0")
	p.tab("locks")
	p.Click("#contended")
}

func (p *page) awaitRows(n int) {
	p.t.Helper()
	browser.Eval[bool](p.Tab, fmt.Sprintf(`new Promise(done => setInterval(() => document.querySelectorAll("tbody tr").length === %d && done(true), 20))`, n))
}

// This process and a caller over HTTP each hold what the other wants, and neither has said so.
func (p *page) checkWaitGraph() {
	post := func(body string) {
		request, _ := http.NewRequestWithContext(p.t.Context(), http.MethodPost, "http://"+p.cluster.Addr(p.cluster.Coordinator())+"/takt.v1.Takt/Lock", strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		p.waits.Go(func() {
			if reply, err := http.DefaultClient.Do(request); err == nil {
				reply.Body.Close()
			}
		})
	}
	p.lock("account/1")
	post(`{"name": "account/2", "ttl": "120s"}`)
	p.Await("#view", "account/2")
	p.queue("account/2")
	p.tab("waits")
	p.Await(".graph .lock", "account/2")
	if p.Count(".cycle") > 0 {
		p.t.Error("a chain is drawn as a cycle")
	}
	post(`{"name": "account/1", "wait": "120s"}`)
	p.Await("#view", "wait for each other")
	if got := p.Text(".lock.cycle title"); got != "account/1\naccount/2" && got != "account/2\naccount/1" {
		p.t.Errorf("the cycle has %q", got)
	}
	p.Screenshot("web-waits")
}

func (p *page) checkLeaders() {
	p.waits.Go(func() {
		_ = p.client.Lead(p.t.Context(), "scheduler", func(ctx context.Context, _ uint64) error {
			<-ctx.Done()
			return nil
		}, takt.Value("10.0.0.7:8080"))
	})
	p.tab("leaders")
	p.Await("#view", "10.0.0.7:8080")
	p.awaitRows(1)
	p.Screenshot("web-leaders")
}

func (p *page) checkGroups() {
	g, err := group.Join(p.t.Context(), group.Config{Name: "bank", Client: p.client})
	p.must(err)
	defer g.Close()
	p.tab("groups")
	p.Await("#view", "bank")
	p.Click("tbody a")
	p.Await("#view", g.Members()[0].Addr)
}

func (p *page) checkTransactions() {
	p.must(p.client.Put(p.t.Context(), "k", make([]byte, 5<<10)))
	p.tab("transactions")
	p.Await("#view", "KiB")
	p.Await("#view", "none yet")
	p.Screenshot("web-transactions")
}

func (p *page) checkManyLocks() {
	const locks, batch = 100_000, 4000
	for first := 0; first < locks; first += batch {
		names := make([]string, batch)
		for i := range names {
			names[i] = fmt.Sprintf("order/%06d", first+i)
		}
		if _, err := p.client.LockAll(p.t.Context(), names); err != nil {
			p.t.Fatal(err)
		}
	}
	p.tab("locks")
	p.Click("#search")
	p.Type("order")
	p.Await("#view", "order/000049")
	p.Click("#next")
	p.Await("#view", "order/000099")
	p.awaitRows(50)
	p.Click("#previous")
	p.Await("#view", "order/000000")
	p.Screenshot("web-many")
	p.Click("#search")
	p.Type(strings.Repeat(kb.Backspace, 5) + "99999")
	p.Await("#view", "order/099999")
	p.awaitRows(1)
}
