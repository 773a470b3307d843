package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
)

// config has our own certificate, whichever end we are. Sessions are not resumed, so
// that each connection is checked against the files as they are now.
func (f *Folder) config() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &f.current().certificate, nil },
		GetClientCertificate:   func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &f.current().certificate, nil },
	}
}

// CheckServer explains why the folder will not do for a server that is reached at
// the given hosts, or returns nil.
func (f *Folder) CheckServer(hosts ...string) error {
	if id := f.Identity(); id.Role != Server {
		return fmt.Errorf("%s is the certificate of the %v %q; a server's has CN=%s", f.Path(CertificateFile), id.Role, id.Name, ServerName)
	}
	if usages := f.Certificate().ExtKeyUsage; len(usages) > 0 && !slices.Contains(usages, x509.ExtKeyUsageServerAuth) && !slices.Contains(usages, x509.ExtKeyUsageAny) {
		return fmt.Errorf("%s lacks the extended key usage serverAuth", f.Path(CertificateFile))
	}
	for _, host := range hosts {
		if err := f.Certificate().VerifyHostname(host); err != nil {
			return fmt.Errorf("%s: %w; run 'takt init' again with that address", f.Path(CertificateFile), err)
		}
	}
	return nil
}

// ServerConfig is for a server's client port. A caller with no certificate gets
// through, to show a token, so each request must go to [Folder.Authenticate].
func (f *Folder) ServerConfig(protocols ...string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := f.config()
		config.NextProtos = protocols
		config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, f.current().authorities
		return config, nil
	}}
}

// ClientConfig is for connections to the server at host.
func (f *Folder) ClientConfig(host string) *tls.Config {
	config := f.config()
	config.ServerName = host
	config.InsecureSkipVerify = true // VerifyConnection does it, with the authorities of the moment
	config.VerifyConnection = func(state tls.ConnectionState) error {
		_, err := verify(state.PeerCertificates, x509.VerifyOptions{
			Roots: f.current().authorities, DNSName: cmp.Or(host, "localhost"), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		})
		if err != nil {
			return err
		}
		if name := state.PeerCertificates[0].Subject.CommonName; name != ServerName {
			return fmt.Errorf("the certificate of %s has CN=%q; a takt server's has CN=%s", host, name, ServerName)
		}
		return nil
	}
	return config
}

// GroupConfig is for both ends of a group's links. A member is whoever has a client's
// rights to the group's name, at whatever address.
func (f *Folder) GroupConfig(group string) *tls.Config {
	config := f.config()
	config.ClientAuth = tls.RequireAnyClientCert
	config.InsecureSkipVerify = true // VerifyConnection checks the chain, with no host name
	config.VerifyConnection = func(state tls.ConnectionState) error {
		id, err := verify(state.PeerCertificates, x509.VerifyOptions{Roots: f.current().authorities})
		if err != nil {
			return err
		}
		if err := f.Admits(id); err != nil {
			return err
		}
		return id.May(Client, group)
	}
	return config
}
