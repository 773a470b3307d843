package auth

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The files of a Folder. The first three are named as in a Kubernetes secret.
const (
	AuthorityFile   = "ca.crt"
	CertificateFile = "tls.crt"
	KeyFile         = "tls.key"
	RevokedFile     = "revoked" // optional: names to refuse, one a line
)

// rereadInterval is the longest that a change to the files goes unnoticed.
const rereadInterval = time.Second

// A Folder holds one party's certificate and the authorities that it trusts, and
// follows changes to them. It is safe for concurrent use.
type Folder struct {
	dir string
	log *slog.Logger

	latest    atomic.Pointer[contents]
	rereading sync.Mutex
	complaint string    // the last one logged
	warned    time.Time // of expiry
}

type contents struct {
	read        time.Time
	authorities *x509.CertPool
	certificate tls.Certificate
	identity    Identity
	revoked     map[string]bool
}

// Open reads a folder, and checks that its files belong together. Later changes that
// fail this check are logged and ignored.
func Open(dir string, log *slog.Logger) (*Folder, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{dir: absolute, log: log}
	c := &contents{read: time.Now()}
	if err := errors.Join(f.readCertificates(c), f.readRevoked(c)); err != nil {
		return nil, err
	}
	f.latest.Store(c)
	f.warnOfExpiry(c.certificate.Leaf)
	return f, nil
}

// Path is the path of one of the folder's files.
func (f *Folder) Path(file string) string { return filepath.Join(f.dir, file) }

// Identity is who the folder's certificate says that we are.
func (f *Folder) Identity() Identity { return f.current().identity }

// Certificate is the folder's own certificate.
func (f *Folder) Certificate() *x509.Certificate { return f.current().certificate.Leaf }

func (f *Folder) current() *contents {
	if c := f.latest.Load(); time.Since(c.read) < rereadInterval {
		return c
	}
	f.rereading.Lock()
	defer f.rereading.Unlock()
	old := f.latest.Load()
	if time.Since(old.read) < rereadInterval {
		return old
	}
	c := *old
	c.read = time.Now()
	if err := errors.Join(f.readCertificates(&c), f.readRevoked(&c)); err == nil {
		f.complaint = ""
	} else if err.Error() != f.complaint {
		f.complaint = err.Error()
		f.log.Warn("keeping what was last read from the TLS folder", "error", err)
	}
	if !c.certificate.Leaf.Equal(old.certificate.Leaf) {
		f.log.Info("using a renewed certificate", "expires", c.certificate.Leaf.NotAfter)
	}
	f.latest.Store(&c)
	f.warnOfExpiry(c.certificate.Leaf)
	return &c
}

// warnOfExpiry does so daily, in the last tenth of a certificate's life.
func (f *Folder) warnOfExpiry(cert *x509.Certificate) {
	if time.Until(cert.NotAfter) < cert.NotAfter.Sub(cert.NotBefore)/10 && time.Since(f.warned) > 24*time.Hour {
		f.warned = time.Now()
		f.log.Warn("the certificate expires soon; renew it", "file", f.Path(CertificateFile), "expires", cert.NotAfter)
	}
}

func (f *Folder) read(file string) ([]byte, error) {
	text, err := os.ReadFile(f.Path(file))
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// readCertificates changes c only if it succeeds, so a renewal may replace the files one by one.
func (f *Folder) readCertificates(c *contents) error {
	var texts [3][]byte
	for i, file := range []string{AuthorityFile, CertificateFile, KeyFile} {
		var err error
		if texts[i], err = f.read(file); err != nil {
			return fmt.Errorf("%w; a TLS folder holds %s, %s and %s, and 'takt init' makes one for each server and client",
				err, AuthorityFile, CertificateFile, KeyFile)
		}
	}
	if err := checkPrivate(f.Path(KeyFile)); err != nil {
		return err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(texts[0]) {
		return fmt.Errorf("%s holds no certificate in PEM form", f.Path(AuthorityFile))
	}
	pair, err := tls.X509KeyPair(texts[1], texts[2])
	if err != nil {
		return fmt.Errorf("%s and %s are not a certificate and its unencrypted key in PEM form: %w", f.Path(CertificateFile), KeyFile, err)
	}
	chain, err := x509.ParseCertificates(bytes.Join(pair.Certificate, nil))
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path(CertificateFile), err)
	}
	id, err := verify(chain, x509.VerifyOptions{Roots: authorities})
	if err != nil {
		return fmt.Errorf("%s cannot be used with the %s beside it: %w", f.Path(CertificateFile), AuthorityFile, err)
	}
	c.authorities, c.certificate, c.identity = authorities, pair, id
	return nil
}

func (f *Folder) readRevoked(c *contents) error {
	text, err := f.read(RevokedFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if bytes.IndexByte(text, 0) >= 0 { // UTF-16 would match no name, and so revoke nobody
		return fmt.Errorf("%s is not UTF-8 text", f.Path(RevokedFile))
	}
	c.revoked = map[string]bool{}
	for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if name := strings.TrimSpace(line); name != "" {
			c.revoked[name] = true
		}
	}
	return nil
}

// checkPrivate lets a group read a key, as services and mounted secrets often need.
func checkPrivate(path string) error {
	info, err := os.Stat(path)
	if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o007 != 0 {
		return fmt.Errorf("every user of this machine can use the key %s: run chmod 600 on it", path)
	}
	return err
}

// verify checks a chain that starts with its leaf; by default, as a TLS client's.
func verify(chain []*x509.Certificate, options x509.VerifyOptions) (Identity, error) {
	if len(chain) == 0 {
		return Identity{}, errors.New("no certificate was presented")
	}
	if options.KeyUsages == nil {
		options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	options.Intermediates = x509.NewCertPool()
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return Identity{}, err
	}
	return identityOf(chain[0])
}

// Admits returns an error if id has expired, or it or its signer has been revoked. It is
// cheap enough to call for each request.
func (f *Folder) Admits(id Identity) error {
	if !id.Expires.IsZero() && !time.Now().Before(id.Expires) {
		return errors.New("the token has expired; 'takt token' makes a new one")
	}
	revoked := f.current().revoked
	for _, name := range [...]string{id.Name, id.Signer} {
		if revoked[name] {
			return fmt.Errorf("the identity %q has been revoked", name)
		}
	}
	return nil
}
