package taktcertmagic

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/servetest"
)

func TestMain(m *testing.M) { servetest.Main(m, "../..") }

// issuer signs any request, after calling a test's function.
type issuer func()

func (issuer) IssuerKey() string { return "test" }

func (before issuer) Issue(_ context.Context, request *x509.CertificateRequest) (*certmagic.IssuedCertificate, error) {
	before()
	template := &x509.Certificate{DNSNames: request.DNSNames, NotBefore: time.Now(), NotAfter: time.Now().AddDate(0, 3, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, request.PublicKey, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	return &certmagic.IssuedCertificate{Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}, err
}

func TestThreeServersObtainOneCertificate(t *testing.T) {
	files := &certmagic.FileStorage{Path: t.TempDir()}
	var issued atomic.Int64
	var servers sync.WaitGroup
	for range 3 {
		c := servetest.Connect(t)
		var config *certmagic.Config
		cache := certmagic.NewCache(certmagic.CacheOptions{GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return config, nil }})
		defer cache.Stop()
		config = certmagic.New(cache, certmagic.Config{
			Storage: NewStorage(c, t.Name(), files),
			OCSP:    certmagic.OCSPConfig{DisableStapling: true},
			Issuers: []certmagic.Issuer{issuer(func() {
				issued.Add(1)
				servetest.Await(t, "the other two queue", func() bool {
					info, _ := c.Locks(t.Context(), t.Name())
					return len(info) == 1 && info[0].WaiterCount == 2
				})
			})},
		})
		servers.Go(func() {
			if err := config.ManageSync(t.Context(), []string{"shop.test"}); err != nil || len(cache.AllMatchingCertificates("shop.test")) != 1 {
				t.Errorf("a server has no certificate: %v", err)
			}
		})
	}
	servers.Wait()
	if issued.Load() != 1 {
		t.Errorf("%d were issued", issued.Load())
	}
}

func TestTheLockersContract(t *testing.T) {
	ctx := t.Context()
	c := servetest.Connect(t)
	s := NewStorage(c, t.Name(), nil)
	for _, want := range []bool{true, false} {
		if got, err := s.TryLock(ctx, "a"); got != want || err != nil {
			t.Fatalf("got %v, %v", got, err)
		}
	}
	brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if err := s.Lock(brief, "a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait that timed out gave %v", err)
	}
	if err := s.Unlock(brief, "a"); err != nil {
		t.Error(err)
	}
	if err := s.Unlock(ctx, "a"); !errors.Is(err, takt.ErrInvalid) {
		t.Errorf("a second Unlock gave %v", err)
	}
}
