package web_test

import (
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/browser"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

func (p *page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) checkSigningIn() {
	dir, expires := p.t.TempDir(), time.Now().AddDate(1, 0, 0)
	authority, err := auth.OpenAuthority(filepath.Join(dir, "authority"))
	p.must(err)
	for _, id := range []auth.Identity{{Name: auth.ServerName, Role: auth.Server}, {Name: "admin", Role: auth.Admin}} {
		p.must(authority.Issue(filepath.Join(dir, id.Name), id, []string{"127.0.0.1"}, expires))
	}
	admin, err := auth.Open(filepath.Join(dir, "admin"), slog.Default())
	p.must(err)
	signIn := func(id auth.Identity) {
		token, err := admin.Token(id, expires)
		p.must(err)
		p.Await("#sign-in:not([hidden])", "token")
		p.Click("#token")
		p.Paste(token)
		p.Type(kb.Enter)
	}
	cluster := takttest.Start(p.t, 1, func(c *server.Config) { c.TLSDir = filepath.Join(dir, auth.ServerName) })
	p.client = cluster.Client(takt.TLS(filepath.Join(dir, "admin")))
	l := p.lock("ci/deploy")
	wantMetrics := func(want int) {
		if got := browser.Eval[int](p.Tab, `fetch("metrics", {headers: {Authorization: "Bearer " + sessionStorage.token}}).then(r => r.status)`); got != want {
			p.t.Errorf("/metrics answers %d, want %d", got, want)
		}
	}
	evict := func(outcome string) {
		p.Await("#view", "ci/deploy")
		p.Click("[data-evict]")
		p.Click("#evict")
		p.Await("#notice", outcome)
	}

	p.AcceptCertificates()
	p.Open("https://" + cluster.Addr(0) + "/#locks")
	signIn(auth.Identity{Name: "viewer", Role: auth.ReadOnly, Prefixes: []string{"ci/"}})
	p.Await("#problem", "ci/")
	p.Screenshot("web-sign-in")
	p.Click("#search")
	p.Type("^ci/")
	evict("permission denied")
	p.must(l.Err())
	wantMetrics(http.StatusForbidden)

	p.Click("#sign-out")
	signIn(auth.Identity{Name: "admin", Role: auth.Admin})
	evict("Evicted")
	wantMetrics(http.StatusOK)
	<-l.Context().Done()
	_ = l.Unlock() // it reports the eviction
}
