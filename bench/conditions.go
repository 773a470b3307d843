package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/testenv"
)

// conditions are what a row changes for takt and etcd alike.
type conditions struct {
	servers
	json bool // unary calls go as JSON over HTTP/1, not as gRPC
}

// servers says how the clusters are run.
type servers struct {
	secure   bool          // mutual TLS for clients and between members
	external bool          // takt keeps its journal in an etcd cluster that it does not embed
	delay    time.Duration // each way, for clients and between members
}

func (s servers) scheme() string {
	if s.secure {
		return "https://"
	}
	return "http://"
}

// as names a row, and sets its conditions.
func (r row) as(name, about string, c conditions) row {
	r.name, r.about, r.conditions = name, about, c
	return r
}

// identities are the certificates of a secure rig.
type identities struct {
	serverDir, clientDir string
	clientTLS            *tls.Config
}

// prepareServers returns the addresses on which a cluster is to listen, first for clients
// and then for members, and those at which it is reached.
func (r *rig) prepareServers() (private, public []string, err error) {
	if r.secure && r.clientTLS == nil {
		if err := r.issueCertificates(); err != nil {
			return nil, nil, err
		}
	}
	if private, err = testenv.FreeAddrs(2 * members); err != nil {
		return nil, nil, err
	}
	public = slices.Clone(private)
	for i := 0; i < len(public) && r.delay > 0; i++ {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, nil, err
		}
		r.proxies, public[i] = append(r.proxies, l), l.Addr().String()
		go proxy(l, private[i], r.delay)
	}
	return private, public, nil
}

func (r *rig) issueCertificates() error {
	dir, err := r.tempDir("tls")
	if err != nil {
		return err
	}
	authority, err := auth.OpenAuthority(dir)
	if err != nil {
		return err
	}
	r.serverDir, r.clientDir = filepath.Join(dir, "server"), filepath.Join(dir, "client")
	expires := time.Now().AddDate(1, 0, 0)
	if err := errors.Join(
		authority.Issue(r.serverDir, auth.Identity{Name: auth.ServerName, Role: auth.Server}, []string{"127.0.0.1"}, expires),
		authority.Issue(r.clientDir, auth.Identity{Name: "bench", Role: auth.Client}, nil, expires),
	); err != nil {
		return err
	}
	folder, err := auth.Open(r.clientDir, slog.Default())
	if err == nil {
		r.clientTLS = folder.ClientConfig("127.0.0.1")
	}
	return err
}

// tlsFlags gives etcd the files of a TLS folder.
func tlsFlags(dir, authority, certificate, key string) []string {
	return []string{
		authority, filepath.Join(dir, auth.AuthorityFile), certificate, filepath.Join(dir, auth.CertificateFile), key, filepath.Join(dir, auth.KeyFile),
	}
}

// proxy passes each connection on to addr, until l is closed.
func proxy(l net.Listener, addr string, delay time.Duration) {
	for {
		in, err := l.Accept()
		if err != nil {
			return
		}
		out, err := net.Dial("tcp", addr)
		if err != nil {
			in.Close()
			continue
		}
		go copyLate(out, in, delay)
		go copyLate(in, out, delay)
	}
}

// copyLate reads on while earlier bytes wait, so it adds delay and takes no bandwidth.
func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1024)
	defer close(wire)
	go func() {
		defer to.Close()
		for p := range wire {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction finds out that the connection has ended
		}
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}
