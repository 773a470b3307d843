package server

import (
	"cmp"
	"fmt"
	"net"
	"os"

	"github.com/takt/takt/internal/auth"
)

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

// bindable is where to listen so as to be reached at addr. A host's own name often
// resolves, on that host, to loopback, so a name stands for every interface.
func bindable(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && !isLoopback(host) && net.ParseIP(host) == nil {
		return net.JoinHostPort("0.0.0.0", port)
	}
	return addr
}

// defaultListen is on loopback, unless the other servers could not reach it there.
func defaultListen(peerAddr string) string {
	if host := hostOf(peerAddr); host != "" && !isLoopback(host) {
		_, port, _ := net.SplitHostPort(DefaultListen)
		return bindable(net.JoinHostPort(host, port))
	}
	return DefaultListen
}

// advertise completes Advertise, now that the port is known, and checks that the other
// servers will be able to use it.
func (c *Config) advertise(bound net.Addr, peerAddr string, folder *auth.Folder) error {
	host, peerHost := hostOf(c.Listen), hostOf(peerAddr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		machine, _ := os.Hostname()
		host = cmp.Or(peerHost, machine)
	}
	_, port, _ := net.SplitHostPort(bound.String())
	c.Advertise = cmp.Or(c.Advertise, net.JoinHostPort(host, port))

	var reachedAt []string
	if peerHost != "" || c.Etcd != nil {
		reachedAt = []string{hostOf(c.Advertise), cmp.Or(peerHost, hostOf(c.Advertise))}
	}
	switch {
	case peerHost != "" && !isLoopback(peerHost) && isLoopback(hostOf(c.Advertise)):
		return fmt.Errorf("the other servers cannot reach this one at %s; give --listen an address beyond loopback", c.Advertise)
	case folder != nil:
		return folder.CheckServer(reachedAt...)
	}
	return nil
}
