package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

var (
	server = Identity{Name: ServerName, Role: Server}
	admin  = Identity{Name: "root", Role: Admin}
	builds = Identity{Name: "ci", Role: Client, Prefixes: []string{"ci/"}}
	viewer = Identity{Name: "viewer", Role: ReadOnly}

	tomorrow = time.Now().Add(24 * time.Hour)
	silent   = slog.New(slog.DiscardHandler)
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func newAuthority(t testing.TB) *Authority { return must(OpenAuthority(t.TempDir())) }

func (a *Authority) folder(t testing.TB, id Identity) *Folder {
	dir := t.TempDir()
	check(a.Issue(dir, id, []string{"127.0.0.1"}, tomorrow))
	return must(Open(dir, silent))
}

// age makes the next use of f look at its files.
func (f *Folder) age() { f.latest.Load().read = time.Time{} }

func (f *Folder) write(file, text string) {
	check(os.WriteFile(f.Path(file), []byte(text), 0o600))
	f.age()
}

// handshake returns what the accepting end saw, and the errors of both ends.
func handshake(t *testing.T, accepting, dialling *tls.Config) (tls.ConnectionState, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client := tls.Client(must(net.Dial("tcp", listener.Addr().String())), dialling)
	defer client.Close()
	dialled := make(chan error, 1)
	go func() { dialled <- client.HandshakeContext(t.Context()) }()
	conn := tls.Server(must(listener.Accept()), accepting)
	defer conn.Close()
	err := conn.HandshakeContext(t.Context())
	return conn.ConnectionState(), errors.Join(err, <-dialled)
}

func TestCertificateCarriesTheIdentity(t *testing.T) {
	a := newAuthority(t)
	s := a.folder(t, server)
	for _, want := range []Identity{server, admin, builds, viewer} {
		state, err := handshake(t, s.ServerConfig(), a.folder(t, want).ClientConfig("127.0.0.1"))
		if got := must(s.Authenticate(&state, "")); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestClientPortRefusals(t *testing.T) {
	a := newAuthority(t)
	s, client := a.folder(t, server), a.folder(t, builds)

	stranger := client.ClientConfig("127.0.0.1")
	stranger.GetClientCertificate = newAuthority(t).folder(t, admin).config().GetClientCertificate
	_, err := handshake(t, s.ServerConfig(), stranger)
	wantError(t, err, "unknown authority")

	_, err = handshake(t, newAuthority(t).folder(t, server).ServerConfig(), client.ClientConfig("127.0.0.1"))
	wantError(t, err, "unknown authority")
	_, err = handshake(t, s.ServerConfig(), client.ClientConfig("127.0.0.2"))
	wantError(t, err, "not 127.0.0.2")

	// The same authority's certificate for some other service on that host.
	other := a.ownFolder(t, pkix.Name{CommonName: "web", OrganizationalUnit: []string{"takt-client"}}, nil)
	_, err = handshake(t, must(Open(other, silent)).ServerConfig(), client.ClientConfig("127.0.0.1"))
	wantError(t, err, "a takt server's has CN=takt-server")

	state, err := handshake(t, s.ServerConfig(), &tls.Config{RootCAs: s.current().authorities, ServerName: "127.0.0.1"})
	wantError(t, err, "")
	_, err = s.Authenticate(&state, "")
	wantError(t, err, "needs a client certificate")
}

func TestGroupLinks(t *testing.T) {
	a := newAuthority(t)
	member := a.folder(t, builds)
	stranger := newAuthority(t).folder(t, admin)
	stranger.current().authorities = member.current().authorities
	stranger.current().read = tomorrow
	member.write(RevokedFile, "gone\n")
	for refusal, other := range map[string]*Folder{
		"":                      a.folder(t, admin),
		"needs the role client": a.folder(t, viewer),
		"may not use":           a.folder(t, Identity{Name: "web", Role: Client, Prefixes: []string{"web/"}}),
		"revoked":               a.folder(t, Identity{Name: "gone", Role: Client}),
		"unknown authority":     stranger,
	} {
		_, err := handshake(t, member.GroupConfig("ci/pool"), other.GroupConfig("ci/pool"))
		wantError(t, err, refusal)
		_, err = handshake(t, other.GroupConfig("ci/pool"), member.GroupConfig("ci/pool"))
		wantError(t, err, refusal)
	}
}

// ownFolder is a folder as another tool would make it.
func (a *Authority) ownFolder(t *testing.T, subject pkix.Name, key crypto.Signer) string {
	dir := t.TempDir()
	if key == nil {
		key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	template := &x509.Certificate{Subject: subject, NotAfter: tomorrow, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must(x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key))
	check(errors.Join(
		writePrivate(filepath.Join(dir, AuthorityFile), a.trusted),
		writePEM(filepath.Join(dir, CertificateFile), "CERTIFICATE", der),
		writePEM(filepath.Join(dir, KeyFile), "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))))
	return dir
}

func TestSubjects(t *testing.T) {
	a := newAuthority(t)
	for refusal, subject := range map[string]pkix.Name{
		"":                {CommonName: "x", OrganizationalUnit: []string{"Sales", "takt-client"}},
		"has no role":     {CommonName: "x", OrganizationalUnit: []string{"Sales"}},
		"takt-prefx:a":    {CommonName: "x", OrganizationalUnit: []string{"takt-client", "takt-prefx:a"}},
		"its one role":    {CommonName: "x", OrganizationalUnit: []string{"takt-client", "takt-admin"}},
		`"takt-server"`:   {CommonName: "x", OrganizationalUnit: []string{"takt-server"}},
		"prefix is empty": {CommonName: "x", OrganizationalUnit: []string{"takt-client", "takt-prefix:"}},
		"needs a name":    {OrganizationalUnit: []string{"takt-client"}},
	} {
		_, err := Open(a.ownFolder(t, subject, nil), silent)
		wantError(t, err, refusal)
	}
}

func TestBadFolders(t *testing.T) {
	a := newAuthority(t)
	text := func(f *Folder, file string) string { return string(must(f.read(file))) }
	cases := map[string]func(f *Folder){
		"'takt init' makes one": func(f *Folder) { check(os.Remove(f.Path(KeyFile))) },
		"holds no certificate":  func(f *Folder) { f.write(AuthorityFile, "") },
		"does not match":        func(f *Folder) { f.write(KeyFile, text(a.folder(t, builds), KeyFile)) },
		"unknown authority":     func(f *Folder) { f.write(AuthorityFile, string(newAuthority(t).trusted)) },
		"expired":               func(f *Folder) { check(a.Issue(f.dir, builds, nil, time.Now().Add(-time.Hour))) },
		"not UTF-8":             func(f *Folder) { f.write(RevokedFile, "\xff\xfec\x00i\x00") },
		"": func(f *Folder) {
			for _, file := range []string{AuthorityFile, CertificateFile, KeyFile} {
				f.write(file, "\ufeff"+strings.ReplaceAll(text(f, file), "\n", "\r\n"))
			}
		},
	}
	if runtime.GOOS != "windows" {
		cases["chmod 600"] = func(f *Folder) { check(os.Chmod(f.Path(KeyFile), 0o644)) }
	}
	for refusal, spoil := range cases {
		f := a.folder(t, builds)
		before := f.Certificate()
		spoil(f)
		_, err := Open(f.dir, silent)
		wantError(t, err, refusal)
		if f.age(); !f.Certificate().Equal(before) {
			t.Errorf("%s: a running process dropped its good certificate", refusal)
		}
	}
}

func TestRenewalAndANewAuthority(t *testing.T) {
	old, next := newAuthority(t), newAuthority(t)
	s, client := old.folder(t, server), old.folder(t, builds)
	listening, dialling := s.ServerConfig(), client.ClientConfig("127.0.0.1")
	next.trusted = append(next.trusted, old.trusted...)
	for _, f := range []*Folder{s, client} {
		f.write(AuthorityFile, string(next.trusted))
	}
	for _, f := range []*Folder{client, s} {
		check(next.Issue(f.dir, f.Identity(), []string{"127.0.0.1"}, tomorrow))
		f.age()
		state, err := handshake(t, listening, dialling)
		if err != nil || state.PeerCertificates[0].CheckSignatureFrom(next.certificate) != nil {
			t.Fatalf("the renewed certificate is not in use: %v", err)
		}
	}
}

func TestWarnsOnceOfExpiry(t *testing.T) {
	a := newAuthority(t)
	var log strings.Builder
	f := must(Open(a.folder(t, builds).dir, slog.New(slog.NewTextHandler(&log, nil))))
	before := log.Len()
	check(a.Issue(f.dir, builds, nil, time.Now().Add(time.Hour)))
	for range 2 {
		f.age()
		f.Identity()
	}
	if before != 0 || strings.Count(log.String(), "expires soon") != 1 {
		t.Errorf("logged:\n%s", &log)
	}
}

func TestTokensStayWithinTheirSignersRights(t *testing.T) {
	a := newAuthority(t)
	s := a.folder(t, server)
	for _, c := range []struct {
		signer, holder Identity
		refusal        string
	}{
		{admin, builds, ""},
		{builds, Identity{Name: "ci", Role: ReadOnly, Prefixes: []string{"ci/nightly"}}, ""},
		{builds, Identity{Name: "ci", Role: Admin, Prefixes: builds.Prefixes}, "needs the role admin"},
		{builds, Identity{Name: "ci", Role: Client}, "concerns all names"},
		{builds, Identity{Name: "ci", Role: Client, Prefixes: []string{"ci"}}, "may not use"},
		{builds, Identity{Name: "web", Role: Client, Prefixes: builds.Prefixes}, "only in its own name"},
		{Identity{Name: "lead", Role: Admin, Prefixes: builds.Prefixes}, builds, "only in its own name"},
		{admin, Identity{Name: ServerName, Role: Admin}, "kept for servers"},
	} {
		signer := a.folder(t, c.signer)
		_, err := signer.Token(c.holder, tomorrow)
		wantError(t, err, c.refusal)

		// The server does not rely on that check.
		got, err := s.Authenticate(nil, "Bearer "+must(sign(signer.current().certificate, c.holder, tomorrow)))
		wantError(t, err, c.refusal)
		if c.holder.Signer, c.holder.Expires = c.signer.Name, got.Expires; err == nil && !reflect.DeepEqual(got, c.holder) {
			t.Errorf("got %+v, want %+v", got, c.holder)
		}
	}
}

func TestBadTokens(t *testing.T) {
	a := newAuthority(t)
	s, signer := a.folder(t, server), a.folder(t, admin)
	token := must(signer.Token(builds, tomorrow))
	otherKey := signer.current().certificate
	otherKey.PrivateKey = a.folder(t, viewer).current().certificate.PrivateKey
	for header, refusal := range map[string]string{
		"bearer  " + token + "\r": "",
		token:                     "must be 'Bearer TOKEN'",
		"Bearer":                  "malformed",
		"Bearer " + token[:200]:   "malformed",
		"Bearer " + must(signer.Token(builds, time.Now().Add(-time.Minute))):      "expired",
		"Bearer " + must(newAuthority(t).folder(t, admin).Token(admin, tomorrow)): "unknown authority",
		"Bearer " + must(sign(otherKey, admin, tomorrow)):                         "signature is invalid",
		"Bearer " + must(sign(s.current().certificate, server, tomorrow)):         `no role is called "server"`,
	} {
		_, err := s.Authenticate(nil, header)
		wantError(t, err, refusal)
		if err != nil && strings.Contains(err.Error(), token[:20]) {
			t.Errorf("the error repeats the token: %v", err)
		}
	}
	for _, revoked := range []string{"ci", "\ufeffother\r\n root \r\n"} {
		s.write(RevokedFile, revoked)
		_, err := s.Authenticate(nil, "Bearer "+token)
		wantError(t, err, "has been revoked")
	}
}

func TestTokensFromEachKindOfKey(t *testing.T) {
	a := newAuthority(t)
	s := a.folder(t, server)
	for _, key := range []crypto.Signer{
		must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)),
		must(rsa.GenerateKey(rand.Reader, 1024)),
		ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	} {
		signer := must(Open(a.ownFolder(t, admin.subject(), key), silent))
		_, err := s.Authenticate(nil, "Bearer "+must(signer.Token(viewer, tomorrow)))
		wantError(t, err, "")
	}
}

func FuzzAuthorization(f *testing.F) {
	s := newAuthority(f).folder(f, server)
	f.Add("Bearer " + must(newAuthority(f).folder(f, admin).Token(admin, tomorrow)))
	f.Fuzz(func(t *testing.T, header string) {
		if id, err := s.Authenticate(nil, header); err == nil {
			t.Errorf("admitted as %+v", id)
		}
	})
}
