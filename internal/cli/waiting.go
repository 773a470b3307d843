package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/takt/takt"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// The values of LockInfo.Kind that a wrapper can wait for.
const (
	lockKind   = "lock"
	leaderKind = "leader"
)

// reportWait tells a person, from a second into the wait and until stop is called,
// about each change of who is in the way.
func (w *wrapper) reportWait(ctx context.Context, source lockSource, kind string, names []string) (stop func()) {
	if !w.watched() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		var last string
		for pause := time.Second; ; pause = min(2*pause, 8*time.Second) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if report := "waiting for " + quoteAll(names) + describeQueue(ctx, source, kind, names); report != last && ctx.Err() == nil {
				w.say("%s", report)
				last = report
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

// describeQueue continues a sentence with who holds the first of names that is taken,
// and our place in its queue. It is empty if source cannot say.
func describeQueue(ctx context.Context, source lockSource, kind string, names []string) string {
	if peers, ok := source.(peerSource); ok {
		return peers.describeLinks()
	}
	inspector, ok := source.(interface {
		Inspect(ctx context.Context, name string) ([]takt.LockInfo, error)
	})
	if !ok {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, name := range names {
		infos, _ := inspector.Inspect(ctx, name) // the wait itself reports an outage
		for _, info := range infos {
			if info.Kind != kind || info.HolderCount == 0 {
				continue
			}
			text := ": "
			if len(names) > 1 {
				text += fmt.Sprintf("%q is ", name)
			}
			text += "held by " + describeParty(info.Holders[0])
			if info.HolderCount > 1 {
				text += fmt.Sprintf(" and %d more", info.HolderCount-1)
			}
			if i := slices.IndexFunc(info.Waiters, isThisProcess); i >= 0 {
				text += fmt.Sprintf("; you are number %d in the queue", i+1)
			}
			return text
		}
	}
	return ""
}

func isThisProcess(p takt.Party) bool {
	host, _ := os.Hostname()
	return p.PID == os.Getpid() && p.Host == host
}

func describeParty(p takt.Party) string {
	var details []string
	if p.PID != 0 {
		details = append(details, fmt.Sprint("pid ", p.PID))
	}
	if p.Note != "" {
		details = append(details, printable(p.Note))
	}
	if details == nil {
		return printable(p.Host)
	}
	return fmt.Sprintf("%s (%s)", printable(p.Host), strings.Join(details, ", "))
}
