package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
)

// Config describes one server. Only DataDir, or else Etcd, is needed.
type Config struct {
	// Listen is the address for clients, 127.0.0.1:7411 by default, or that port on this
	// server's host in Cluster. Port 0 picks a free one.
	Listen string
	// Advertise is where the other servers reach Listen, if that is another address.
	Advertise string
	// DataDir is the folder of the embedded etcd.
	DataDir string

	// Name is this server's entry in Cluster.
	Name string
	// Cluster gives the peer address of every server, as "a=HOST:PORT,b=HOST:PORT,c=HOST:PORT".
	// Without it the server is alone.
	Cluster string
	// PeerListen is where to listen for peers, if not at this server's own entry in Cluster.
	PeerListen string
	// Join makes a first start fail if no peer answers. Otherwise it founds a new cluster.
	Join bool

	// TLSDir is a server's folder from `takt init`. With it, clients and peers must prove
	// who they are. Without it, every address must be on loopback.
	TLSDir string

	// Etcd replaces the embedded etcd. The servers that share its Prefix are one cluster.
	Etcd *Etcd

	// MaxTTL is the longest lease that a client may ask for, 5 minutes by default.
	MaxTTL time.Duration
	// Past these limits, new work is refused. MaxLocks counts locks held or awaited.
	MaxConnections, MaxLeases, MaxLocks int
	// MaxStoreBytes bounds the data of all stores together, 256 MiB by default. A key counts
	// as its length, its value's and 48. etcd needs room for five times as much.
	MaxStoreBytes int
	// NTP lists servers, as HOST or HOST:PORT, whose time this server serves in place
	// of its machine's. There is no default, and the machine's clock is never set.
	NTP []string
	// Sites are the databases and other clusters that may join transactions, by a name
	// for messages. Give every server of a cluster the same ones.
	Sites map[string]Site
	// RecoverAfter is how long a prepared branch is left to its client before the
	// coordinator finishes it, 5 seconds by default.
	RecoverAfter time.Duration
	// Logger is slog's default if nil.
	Logger *slog.Logger
}

// Etcd describes an existing etcd cluster.
type Etcd struct {
	Endpoints          []string
	Prefix             string // of all of takt's keys, "/takt/" by default
	Username, Password string
	TLS                *tls.Config
}

// Defaults of a Config.
const (
	DefaultListen = "127.0.0.1:7411"
	DefaultMaxTTL = 5 * time.Minute
	DefaultPrefix = "/takt/"

	DefaultRecoverAfter = coordinator.DefaultRecoverAfter

	DefaultMaxConnections = 30_000
	DefaultMaxLeases      = 200_000
	DefaultMaxLocks       = 2_000_000
)

// ErrConfig is the kind of error that Start returns for a Config that makes no sense.
var ErrConfig = errors.New("bad configuration")

// complete fills in the defaults, checks the rest and parses Cluster.
func (c *Config) complete(ctx context.Context) (cluster map[string]string, err error) {
	c.MaxTTL, c.Logger = cmp.Or(c.MaxTTL, DefaultMaxTTL), cmp.Or(c.Logger, slog.Default())
	c.MaxConnections, c.MaxLeases, c.MaxLocks = cmp.Or(c.MaxConnections, DefaultMaxConnections), cmp.Or(c.MaxLeases, DefaultMaxLeases), cmp.Or(c.MaxLocks, DefaultMaxLocks)
	switch {
	case min(c.MaxConnections, c.MaxLeases, c.MaxLocks) < 0:
		return nil, errors.New("a limit is negative")
	case c.MaxTTL < api.MinTTL:
		return nil, fmt.Errorf("--max-ttl is %v; the shortest TTL is %v", c.MaxTTL, api.MinTTL)
	case c.MaxStoreBytes < 0:
		return nil, errors.New("--max-store-bytes is negative")
	case c.Etcd != nil && (c.Cluster != "" || c.DataDir != ""):
		return nil, errors.New("--etcd replaces the embedded etcd, so it does not go with --cluster or --data")
	case c.Etcd == nil && c.DataDir == "":
		return nil, errors.New("a data folder is needed")
	case c.Etcd != nil && strings.Contains(strings.Join(c.Etcd.Endpoints, ""), "@"):
		return nil, errors.New("a password in --etcd would show in logs and process lists; use --etcd-user and --etcd-password-file")
	case c.PeerListen != "" && c.Cluster == "":
		return nil, errors.New("--peer-listen needs --cluster")
	case c.Join && !strings.Contains(c.Cluster, ","):
		return nil, errors.New("--join needs a --cluster that lists the other servers")
	}
	if c.Cluster != "" {
		if cluster, err = parseCluster(c.Cluster, c.Name); err != nil {
			return nil, err
		}
	}
	c.Listen, c.PeerListen = cmp.Or(c.Listen, defaultListen(cluster[c.Name])), cmp.Or(c.PeerListen, bindable(cluster[c.Name]))
	addrs := []string{c.Listen, c.Advertise, c.PeerListen}
	for _, addr := range cluster {
		if addr == c.Listen {
			return nil, fmt.Errorf("%s is both --listen and in --cluster; --cluster lists the addresses at which servers reach each other, which are ports of their own", addr)
		}
		addrs = append([]string{addr}, addrs...) // ahead of the defaults that follow from it
	}
	for _, addr := range addrs {
		if addr != "" {
			if err := c.checkAddress(ctx, addr); err != nil {
				return nil, err
			}
		}
	}
	return cluster, nil
}

func parseCluster(text, self string) (map[string]string, error) {
	cluster, names := map[string]string{}, map[string]string{}
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, addr, _ := strings.Cut(entry, "=")
		name, addr = strings.TrimSpace(name), strings.TrimSpace(addr)
		_, port, err := net.SplitHostPort(addr)
		switch {
		case name == "" || strings.ContainsAny(name, "&;%+ ") || err != nil || port == "" || port == "0":
			return nil, fmt.Errorf("--cluster has the entry %q; each must be NAME=HOST:PORT, as in a=127.0.0.1:7421", entry)
		case cluster[name] != "":
			return nil, fmt.Errorf("--cluster has the name %q twice", name)
		case names[addr] != "":
			return nil, fmt.Errorf("--cluster gives both %q and %q the address %s", names[addr], name, addr)
		}
		cluster[name], names[addr] = addr, name
	}
	if self == "" {
		return nil, errors.New("--cluster needs --name, to say which of its entries this server is")
	}
	if cluster[self] == "" {
		return nil, fmt.Errorf("--cluster has no entry for --name %q", self)
	}
	return cluster, nil
}

func (c *Config) checkAddress(ctx context.Context, addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = net.DefaultResolver.LookupPort(ctx, "tcp", port)
	}
	if err != nil {
		return fmt.Errorf("the address %q is not HOST:PORT, as in %s", addr, DefaultListen)
	}
	if c.TLSDir == "" && !isLoopback(host) {
		return fmt.Errorf("%s is beyond loopback, where takt does not go without TLS; run `takt init` and give --tls, or use an address such as %s", addr, DefaultListen)
	}
	return nil
}
