package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	authorityKeyFile = "ca.key"
	authorityLife    = 30 * 365 * 24 * time.Hour
	backdating       = 24 * time.Hour // for hosts whose clocks are behind
)

// An Authority issues certificates.
type Authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
	trusted     []byte // its file, which may list other authorities after it
}

// OpenAuthority reads the authority in dir, or makes one if there is none.
func OpenAuthority(dir string) (*Authority, error) {
	certPath, keyPath := filepath.Join(dir, AuthorityFile), filepath.Join(dir, authorityKeyFile)
	if _, err := os.Stat(certPath); errors.Is(err, fs.ErrNotExist) {
		if err := makeAuthority(certPath, keyPath); err != nil {
			return nil, err
		}
	}
	pair, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return nil, fmt.Errorf("cannot use the authority in %s: %w", dir, err)
	}
	trusted, err := os.ReadFile(certPath)
	return &Authority{pair.Leaf, pair.PrivateKey.(crypto.Signer), trusted}, err
}

func makeAuthority(certPath, keyPath string) error {
	key, err := openKey(keyPath)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "takt authority " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	return writePEM(certPath, "CERTIFICATE", der)
}

// Issue makes dir a [Folder] for id; a server's needs its hosts. A key that is there
// already is kept, so that a renewal changes one file, in one step.
func (a *Authority) Issue(dir string, id Identity, hosts []string, expires time.Time) error {
	if err := id.check(); err != nil {
		return err
	}
	key, err := openKey(filepath.Join(dir, KeyFile))
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   id.subject(),
		NotBefore: time.Now().Add(-backdating), NotAfter: expires,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if id.Role == Server {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return err
	}
	if err := writePrivate(filepath.Join(dir, AuthorityFile), a.trusted); err != nil {
		return err
	}
	return writePEM(filepath.Join(dir, CertificateFile), "CERTIFICATE", der)
}

// Issued reads back what Issue wrote in dir, even if it has expired.
func Issued(dir string) (id Identity, hosts []string, err error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, CertificateFile), filepath.Join(dir, KeyFile))
	if err != nil {
		return Identity{}, nil, err
	}
	hosts = pair.Leaf.DNSNames
	for _, ip := range pair.Leaf.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	id, err = identityOf(pair.Leaf)
	return id, hosts, err
}

// openKey reads a key, or makes one if there is none.
func openKey(path string) (crypto.Signer, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return makeKey(path)
	} else if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	return nil, fmt.Errorf("%s is not a PKCS #8 key in PEM form: move it away to get a new one", path)
}

func makeKey(path string) (crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, writePEM(path, "PRIVATE KEY", der)
}

func writePEM(path, kind string, der []byte) error {
	return writePrivate(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// writePrivate replaces a file in one step, because a server may be reading it.
func writePrivate(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".new-") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
