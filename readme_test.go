package takt_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/takttest"
)

// readme is the README's code, with a check after each part that ends in an error.
func readme(ctx context.Context, servers string, backUp func(context.Context, uint64), schedule func(context.Context, uint64) error) error {
	c, err := takt.Connect(ctx, servers) // "10.0.0.1:7411,10.0.0.2:7411,10.0.0.3:7411"
	if err != nil {
		return err
	}
	defer c.Close()

	l, err := c.Lock(ctx, "backup")
	if err != nil {
		return err
	}
	defer l.Unlock()
	backUp(l.Context(), l.Token())

	err = c.Lead(ctx, "scheduler", func(ctx context.Context, term uint64) error {
		return schedule(ctx, term)
	})
	if err != nil {
		return err
	}

	err = c.Txn(ctx, func(tx *takt.Tx) error {
		job, err := tx.Get("queue/next")
		tx.Delete("queue/next")
		tx.Put("running/next", job)
		tx.Fence(l) // commit only if the lock is still held
		return err
	})
	if err != nil {
		return err
	}

	g, err := group.Join(ctx, group.Config{Name: "cache", Client: c})
	if err != nil {
		return err
	}
	defer g.Close()
	err = g.Multicast(ctx, []byte("evict user/7")) // every member's g.Messages has it, in one order
	return err
}

func TestTheReadmesCode(t *testing.T) {
	t.Parallel()
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	page, source := of(os.ReadFile("README.md")).must(t), of(os.ReadFile("readme_test.go")).must(t)
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if !strings.Contains(words(string(source)), words(block[1])) {
			t.Errorf("this is not what the test runs:\n%s", block[1])
		}
	}
	var token, term uint64
	err := readme(t.Context(), takttest.Start(t, 1).Addrs(),
		func(_ context.Context, n uint64) { token = n },
		func(_ context.Context, n uint64) error { term = n; return nil })
	if err != nil || token == 0 || term == 0 {
		t.Fatal(err, token, term)
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`[^\w\s-]`)
	for _, page := range append(of(filepath.Glob("*.md")).must(t), of(filepath.Glob("docs/*.md")).must(t)...) {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(string(of(os.ReadFile(page)).must(t)), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := filepath.Join(filepath.Dir(page), match[1]), match[2]
			if match[1] == "" {
				target = page
			}
			_, err := os.Stat(target)
			found := err == nil && anchor == ""
			text, _ := os.ReadFile(target)
			for line := range strings.Lines(string(text)) {
				heading := strings.Join(strings.Fields(punctuation.ReplaceAllString(strings.ToLower(line), "")), "-")
				found = found || strings.HasPrefix(line, "#") && heading == anchor
			}
			if !found {
				t.Errorf("%s links to %s", page, match[0][1:])
			}
		}
	}
}
