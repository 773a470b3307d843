package server_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

// secured is a cluster with TLS, and a folder for each of some identities.
type secured struct {
	*takttest.Cluster
	dir       string
	authority *auth.Authority
	peerAddr  string
	standby   string
	log       syncBuffer
}

type syncBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startSecured(t *testing.T) *secured {
	s := &secured{dir: t.TempDir()}
	var err error
	s.authority, err = auth.OpenAuthority(s.path("authority"))
	noError(t, err)
	for _, id := range []auth.Identity{
		{Name: auth.ServerName, Role: auth.Server},
		{Name: "admin", Role: auth.Admin},
		{Name: "ci-admin", Role: auth.Admin, Prefixes: []string{"ci/"}},
		{Name: "app", Role: auth.Client},
		{Name: "ci", Role: auth.Client, Prefixes: []string{"ci/"}},
		{Name: "gone", Role: auth.Client},
		{Name: "viewer", Role: auth.ReadOnly},
	} {
		noError(t, s.authority.Issue(s.path(id.Name), id, []string{"127.0.0.1", "takt.example"}, time.Now().Add(time.Hour)))
	}
	s.Cluster = takttest.Start(t, 2, func(c *server.Config) {
		c.TLSDir, s.peerAddr = s.path(auth.ServerName), c.Cluster[strings.LastIndexByte(c.Cluster, '=')+1:]
		c.Logger = slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	s.standby = s.Addr(1 - s.Coordinator())
	return s
}

func (s *secured) path(name ...string) string { return filepath.Join(s.dir, filepath.Join(name...)) }

func (s *secured) folder(t *testing.T, name string) *auth.Folder {
	folder, err := auth.Open(s.path(name), slog.Default())
	noError(t, err)
	return folder
}

// as is an identity's TLS settings; with no name, they have no certificate.
func (s *secured) as(t *testing.T, name string) *tls.Config {
	if name != "" {
		return s.folder(t, name).ClientConfig("127.0.0.1")
	}
	config := s.as(t, "app")
	config.GetClientCertificate = nil
	return config
}

// client is relayed by the standby, so its identity has to survive a hop.
func (s *secured) client(t *testing.T, name string) *takt.Client {
	c, err := takt.Connect(t.Context(), s.standby, takt.TLS(s.path(name)))
	noError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// fetch makes an HTTP call, which is a POST if it has a body. Headers are in pairs.
func fetch(t *testing.T, config *tls.Config, url, body string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, strings.NewReader(body))
	noError(t, err)
	if body != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	// Calls offer HTTP/2, as curl does. The peer port would accept that offer and not keep to it.
	transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: body != "", DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	noError(t, err)
	return response.StatusCode, string(text)
}

func (s *secured) wantCall(t *testing.T, want int, who, method, body string, headers ...string) string {
	t.Helper()
	got, text := fetch(t, s.as(t, who), "https://"+s.standby+"/takt.v1.Takt/"+method, body, headers...)
	if got != want {
		t.Errorf("%s %s by %q: %d %s; want %d", method, body, who, got, text, want)
	}
	return text
}

func TestSecuredCluster(t *testing.T) {
	t.Parallel()
	s := startSecured(t)
	t.Run("strangers", s.testStrangers)
	t.Run("roles over HTTP", s.testRolesOverHTTP)
	t.Run("roles in Go", s.testRolesInGo)
	t.Run("data", s.testData)
	t.Run("groups", s.testGroups)
	t.Run("ownership", s.testOwnership)
	t.Run("branches", s.testBranches)
	t.Run("only servers speak for others", s.testOnlyServersSpeakForOthers)
	t.Run("peer port", s.testPeerPort)
	t.Run("tokens", s.testTokens)
	t.Run("a stream ends with its token", s.testStreamEndsWithItsToken)
	t.Run("renewal and revocation", s.testRenewalAndRevocation)
}

func (s *secured) testStrangers(t *testing.T) {
	conn, err := session.Dial(s.standby, func(string) *tls.Config { return s.as(t, "") })
	noError(t, err)
	defer conn.Close()
	for _, method := range api.Takt_ServiceDesc.Methods {
		s.wantCall(t, http.StatusUnauthorized, "", method.MethodName, "{}")
		err := conn.Invoke(t.Context(), "/takt.v1.Takt/"+method.MethodName, &api.Nothing{}, &api.Nothing{})
		if status.Code(err) != codes.Unauthenticated {
			t.Errorf("%s over gRPC: %v", method.MethodName, err)
		}
	}
	if _, err := takt.Connect(t.Context(), s.Addrs(), takt.TLSConfig(s.as(t, ""))); !errors.Is(err, takt.ErrDenied) {
		t.Errorf("with no certificate: %v", err)
	}
	if _, err := takt.Connect(t.Context(), s.Addrs()); !errors.Is(err, takt.ErrUnavailable) || !strings.Contains(err.Error(), "TLS") {
		t.Errorf("with no TLS: %v", err)
	}
	for path, want := range map[string]int{"/readyz": 200, "/healthz": 200, "/metrics": 401} {
		if got, text := fetch(t, s.as(t, ""), "https://"+s.standby+path, ""); got != want {
			t.Errorf("%s: %d %s", path, got, text)
		}
	}
	s.wantCall(t, http.StatusOK, "app", "Status", "{}", "Host", "takt.example:443")
	s.wantCall(t, http.StatusForbidden, "app", "Status", "{}", "Host", "other.example")
	s.wantCall(t, http.StatusForbidden, "app", "Status", "{}", "Origin", "https://other.example")
}

func (s *secured) testRolesOverHTTP(t *testing.T) {
	for _, c := range []struct {
		want              int
		who, method, body string
	}{
		{200, "viewer", "Locks", `{}`},
		{200, "viewer", "Leader", `{"name": "a"}`},
		{403, "viewer", "Lock", `{"name": "a"}`},
		{403, "viewer", "Campaign", `{"name": "a"}`},
		{200, "ci", "Status", `{}`},
		{200, "ci", "Lock", `{"names": ["ci/a", "ci/b"]}`},
		{403, "ci", "Lock", `{"name": "ci/c", "names": ["c"]}`},
		{403, "ci", "Lock", `{"name": "c", "names": ["ci/c"]}`},
		{403, "ci", "Campaign", `{"name": "c"}`},
		{403, "ci", "Leader", `{"name": "c"}`},
		{200, "ci", "Locks", `{"prefix": "ci/"}`},
		{403, "ci", "Locks", `{"prefix": "c"}`},
		{403, "ci", "Locks", `{"prefix": "ci/", "name": "c"}`},
		{403, "ci", "Locks", `{}`},
		{403, "app", "Evict", `{"name": "ci/a"}`},
		{403, "app", "Handover", `{"name": "a", "to": "b"}`},
		{403, "ci-admin", "Evict", `{"name": "a"}`},
		{200, "ci-admin", "Evict", `{"name": "ci/a"}`},
	} {
		s.wantCall(t, c.want, c.who, c.method, c.body)
	}
}

func (s *secured) testRolesInGo(t *testing.T) {
	ctx, ci, viewer := t.Context(), s.client(t, "ci"), s.client(t, "viewer")
	l, err := ci.Lock(ctx, "ci/go")
	noError(t, err)
	refused := map[string]error{}
	_, refused["lock"] = viewer.TryLock(ctx, "go")
	_, refused["lock all"] = ci.LockAll(ctx, []string{"ci/other", "go"})
	_, refused["evict"] = ci.Evict(ctx, "ci/go")
	_, refused["campaign"] = ci.Campaign(ctx, "go")
	for _, refused["watch"] = range ci.WatchLeader(ctx, "go") {
		break
	}
	for what, err := range refused {
		if !errors.Is(err, takt.ErrDenied) {
			t.Errorf("%s: %v", what, err)
		}
	}
	noError(t, l.Err())
	for _, err := range viewer.WatchLeader(ctx, "go") {
		noError(t, err)
		break
	}
	_, err = s.client(t, "admin").Evict(ctx, "ci/go")
	noError(t, err)
	<-l.Context().Done()
}

func (s *secured) testData(t *testing.T) {
	for _, c := range []struct {
		want              int
		who, method, body string
	}{
		{200, "app", "Put", `{"key": "k", "value": "1"}`},
		{200, "viewer", "Get", `{"key": "k"}`},
		{200, "viewer", "Txn", `{"script": "get k"}`},
		{403, "viewer", "Txn", `{"script": "add k 1"}`},
		{403, "viewer", "Put", `{"key": "k", "value": "2"}`},
		{403, "viewer", "Delete", `{"key": "k"}`},
		{403, "viewer", "CreateStore", `{"name": "mine"}`},
		{403, "ci", "CreateStore", `{"name": "mine"}`},
		{200, "ci", "CreateStore", `{"name": "ci/data"}`},
		{403, "ci", "DeleteStore", `{"name": "ci/data"}`},
		{403, "ci", "Get", `{"key": "k"}`},
		{403, "ci", "Get", `{"key": "k", "after": 0}`},
		{403, "ci", "Scan", `{}`},
		{403, "ci", "Watch", `{}`},
		{403, "ci", "Txn", `{"store": "ci/data", "script": "put half 1\nuse default\nput k 2"}`},
	} {
		s.wantCall(t, c.want, c.who, c.method, c.body)
	}

	// A refusal ends the whole transaction, even if its function carries on.
	ci := s.client(t, "ci")
	err := ci.Txn(t.Context(), func(tx *takt.Tx) error {
		if _, err := tx.GetForUpdate("half"); err != nil {
			return err
		}
		tx.Put("half", []byte("1"))
		_, _ = tx.Store("default").Get("k")
		tx.Put("other half", []byte("1"))
		return nil
	}, takt.In("ci/data"), takt.MaxIdle(time.Minute))
	if !errors.Is(err, takt.ErrDenied) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	noError(t, ci.Txn(ctx, func(tx *takt.Tx) error {
		rows, err := tx.Scan("")
		if len(rows) > 0 {
			t.Errorf("a refused transaction wrote %q", rows)
		}
		return err
	}, takt.In("ci/data")))
}

func (s *secured) testGroups(t *testing.T) {
	join := func(who, name string) (*group.Group, error) {
		return group.Join(t.Context(), group.Config{Name: name, Client: s.client(t, who), TLSDir: s.path(who)})
	}
	for _, who := range []string{"viewer", "ci"} {
		if _, err := join(who, "pool"); !errors.Is(err, takt.ErrDenied) {
			t.Errorf("%s: %v", who, err)
		}
	}
	for _, who := range []string{"app", "ci"} {
		g, err := join(who, "ci/pool")
		noError(t, err)
		defer g.Close()
		l, err := g.Lock(t.Context(), "a") // the second member has to ask the first
		noError(t, err)
		noError(t, l.Unlock())
	}
}

func (s *secured) testOwnership(t *testing.T) {
	const request = `{"name": "owned", "ttl": "300s", "requestId": "1"}`
	var grant struct{ Lease, Token string }
	noError(t, json.Unmarshal([]byte(s.wantCall(t, 200, "app", "Lock", request)), &grant))
	s.wantCall(t, http.StatusConflict, "admin", "Lock", request) // not a retry of the other's
	lease := fmt.Sprintf(`{"lease": %q`, grant.Lease)
	named := lease + fmt.Sprintf(`, "token": %q}`, grant.Token)
	calls := [][2]string{{"Lock", lease + `, "name": "more"}`}, {"Renew", lease + "}"}, {"Downgrade", named}, {"Unlock", named}, {"Close", lease + "}"}}
	for _, call := range calls {
		s.wantCall(t, http.StatusForbidden, "admin", call[0], call[1])
	}
	// To wait inside one's own lock is a deadlock; another's cannot be declared.
	inside := fmt.Sprintf(`{"name": "owned", "wait": "0.01s", "inside": [%q]}`, grant.Token)
	for who, want := range map[string]string{"app": "deadlock", "admin": "busy"} {
		if text := s.wantCall(t, http.StatusConflict, who, "Lock", inside); !strings.Contains(text, want) {
			t.Errorf("%s got %s, want %s", who, text, want)
		}
	}
	for _, call := range calls {
		s.wantCall(t, http.StatusOK, "app", call[0], call[1])
	}
}

func (s *secured) testOnlyServersSpeakForOthers(t *testing.T) {
	conn, err := session.Dial(s.Addr(s.Coordinator()), s.folder(t, "admin").ClientConfig)
	noError(t, err)
	defer conn.Close()
	service := api.NewTaktClient(conn)
	asApp := metadata.AppendToOutgoingContext(t.Context(), "takt-caller-bin", `{"Name": "app", "Role": 2}`)
	_, forward := service.Forward(t.Context(), &api.Request{Kind: &api.Request_Status{Status: &api.StatusRequest{}}})
	_, onBehalf := service.Status(asApp, &api.StatusRequest{})
	if status.Code(forward) != codes.PermissionDenied || status.Code(onBehalf) != codes.PermissionDenied {
		t.Errorf("got %v and %v", forward, onBehalf)
	}
}

func (s *secured) testPeerPort(t *testing.T) {
	for _, who := range []string{"", "admin", auth.ServerName} {
		if code, text := fetch(t, s.as(t, who), "https://"+s.peerAddr+"/version", ""); (code == http.StatusOK) != (who == auth.ServerName) {
			t.Errorf("%q got %d %s", who, code, text)
		}
	}
	if code, _ := fetch(t, nil, "http://"+s.peerAddr+"/version", ""); code == http.StatusOK {
		t.Error("the peer port answers without TLS")
	}
}

func (s *secured) testTokens(t *testing.T) {
	token, err := s.folder(t, "admin").Token(auth.Identity{Name: "hook", Role: auth.Client, Prefixes: []string{"hook/"}}, time.Now().Add(time.Hour))
	noError(t, err)
	s.wantCall(t, http.StatusOK, "", "Lock", `{"name": "hook/a"}`, "Authorization", "Bearer "+token)
	s.wantCall(t, http.StatusForbidden, "admin", "Lock", `{"name": "other"}`, "Authorization", "Bearer "+token)
	s.wantCall(t, http.StatusUnauthorized, "admin", "Status", `{}`, "Authorization", "Bearer "+token[:len(token)-8])

	key, err := os.ReadFile(s.path(auth.ServerName, auth.KeyFile))
	noError(t, err)
	s.log.Lock()
	defer s.log.Unlock()
	for _, secret := range []string{token[40:80], strings.Split(string(key), "\n")[2]} {
		if s.log.Len() == 0 || strings.Contains(s.log.String(), secret) {
			t.Error("the log is empty, or has a secret")
		}
	}
}

func (s *secured) testRenewalAndRevocation(t *testing.T) {
	gone, err := takt.Connect(t.Context(), s.Addrs(), takt.TLS(s.path("gone")), takt.TTL(3*time.Second))
	noError(t, err)
	defer gone.Close()
	l, err := gone.Lock(t.Context(), "revoked")
	noError(t, err)

	expires := time.Now().Add(48 * time.Hour).Truncate(time.Second)
	noError(t, s.authority.Issue(s.path(auth.ServerName), auth.Identity{Name: auth.ServerName, Role: auth.Server}, []string{"127.0.0.1"}, expires))
	noError(t, os.WriteFile(s.path(auth.ServerName, auth.RevokedFile), []byte("gone\n"), 0o600))
	select {
	case <-l.Context().Done():
	case <-time.After(30 * time.Second):
		t.Fatal("a revoked client keeps its lock")
	}
	s.wantCall(t, http.StatusUnauthorized, "gone", "Status", "{}")
	for _, addr := range []string{s.standby, s.peerAddr} {
		conn, err := tls.Dial("tcp", addr, s.as(t, auth.ServerName))
		noError(t, err)
		if conn.Close(); !conn.ConnectionState().PeerCertificates[0].NotAfter.Equal(expires) {
			t.Errorf("%s still shows the old certificate", addr)
		}
	}
}

func TestWebSitesAreRefusedOnLoopback(t *testing.T) {
	t.Parallel()
	addr := takttest.Start(t, 1).Addr(0)
	for _, c := range []struct {
		want    int
		body    string
		headers []string
	}{
		{200, "{}", []string{"Host", "localhost:1"}},
		{200, "{}", []string{"Host", "[::1]:7411"}},
		{200, "{}", []string{"Origin", "http://" + addr, "Sec-Fetch-Site", "same-origin"}},
		{403, "{}", []string{"Host", "other.example"}},
		{403, "{}", []string{"Host", "127.0.0.1.other.example", "Origin", "http://127.0.0.1.other.example"}},
		{403, "{}", []string{"Origin", "http://127.0.0.1:1"}},
		{403, "{}", []string{"Origin", "null"}},
		{403, "{}", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		{403, "", []string{"Host", "other.example"}},
		{403, "", []string{"Origin", "http://other.example"}},
		{403, "", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"}},
		{200, "", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
	} {
		path := "/takt.v1.Takt/Status"
		if c.body == "" {
			path = "/healthz"
		}
		if got, text := fetch(t, nil, "http://"+addr+path, c.body, c.headers...); got != c.want {
			t.Errorf("%s %q: %d %s; want %d", path, c.headers, got, text, c.want)
		}
	}
}
