package group

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/protocol/mutex"
	"github.com/takt/takt/trace"
)

// Config describes one member of a group. It needs a Name, and either Peers or Client.
type Config struct {
	Name string
	// Listen is the HOST:PORT on which this member hears the others. With Client it
	// defaults to a free port on loopback.
	Listen string
	// Advertise is where the others reach this member, if not at Listen.
	Advertise string
	// Peers is a fixed list of the members' addresses, spelt alike at every member. It
	// may leave out this member's own.
	Peers []string
	// Client has the service say who the members are, so that the group outlives crashes.
	Client *takt.Client
	// TLSDir is a folder from `takt init` or `takt cert`. The links then admit whoever has a
	// client's rights to Name. Without it or TLS, every address must be on loopback.
	TLSDir string
	// TLS replaces TLSDir. It is used at both ends of each link, and must verify the other end.
	TLS *tls.Config

	// These must be the same at every member.
	Order    Order
	Locks    LockAlgorithm
	Fair     bool // grant RicartAgrawala's locks strictly in the order of the requests
	Election ElectionAlgorithm
	Time     TimeAlgorithm
	// TTL, on a fixed list, is how long a dead leader is waited for; it is 3 seconds by
	// default. With Client, the client's TTL applies.
	TTL time.Duration

	// Priority ranks this member for the job of coordinator of Centralized locks.
	Priority int

	// The functions below are called from the loop over [Group.Messages], between messages.

	// State returns the application's state, for a snapshot or for a member that joins.
	// The result must not be changed afterwards.
	State func() []byte
	// StateLock is held around State. It is needed if another goroutine than that of the
	// loop changes the state and sends: that one must hold it while it does both. Give
	// that send a deadline, for it may be waiting for the loop, which waits for the lock.
	StateLock sync.Locker
	// Restore makes a member that joins begin with the State of one that was there, as
	// it was just before the first multicast that the new member gets. It is not called
	// if nobody has a state to give.
	Restore func(state []byte) error
	// OnView is told who the members are for the messages that follow.
	OnView func(View)

	// Logger is told of refused and unreachable peers. The default is [slog.Default].
	Logger *slog.Logger
	// Trace, if set, records every message that this member exchanges with the others,
	// with the first 40 characters of any data. Close it after the group.
	Trace *trace.Recorder
}

// Order is a promise about the order in which multicasts are delivered.
type Order = multicast.Order

// The orders. Each keeps the promise of the one before.
const (
	FIFO   = multicast.FIFO   // each sender's in the order that it sent them
	Causal = multicast.Causal // each after all that its sender had been delivered
	Total  = multicast.Total  // in one order at every member; the default
)

// LockAlgorithm is how a group's locks are granted.
type LockAlgorithm = mutex.Algorithm

// The algorithms for locks.
const (
	RicartAgrawala = mutex.RicartAgrawala // ask everyone, and keep the permissions; the default
	Centralized    = mutex.Centralized    // ask an elected coordinator
	TokenRing      = mutex.TokenRing      // pass a token round
)

// ElectionAlgorithm is how a group finds its best candidate.
type ElectionAlgorithm = election.Algorithm

// The algorithms for elections.
const (
	Bully = election.Bully // the default
	Ring  = election.Ring
)

const (
	// MaxMessage is the most bytes in one message.
	MaxMessage = 4 << 20
	// DefaultTTL is the TTL of a fixed list.
	DefaultTTL = 3 * time.Second

	maxMembers = 64
	// window is how many bytes one member may have sent that another has not read.
	window = 1 << 20
)

func invalid(format string, args ...any) error {
	return grant.Errorf(grant.ErrInvalid, format, args...)
}

func checkName(name string) error {
	if why := api.CheckName(name); why != nil {
		return invalid("%s", why.Message)
	}
	return nil
}

// choose checks a setting against its choices, of which the first is the default.
func choose[S ~string](what string, value *S, choices ...S) error {
	if *value = cmp.Or(*value, choices[0]); !slices.Contains(choices, *value) {
		return invalid("the %s %q is not one of %q", what, *value, choices)
	}
	return nil
}

// complete checks c, and fills in its defaults. Peers becomes sorted, with this member.
func (c *Config) complete() error {
	if why := api.CheckName(c.Name); why != nil {
		return invalid("the group's name will not do: %s", why.Message)
	}
	err := cmp.Or(
		choose("order", &c.Order, Total, Causal, FIFO),
		choose("lock algorithm", &c.Locks, RicartAgrawala, Centralized, TokenRing),
		choose("election algorithm", &c.Election, Bully, Ring),
		choose("time algorithm", &c.Time, Berkeley, Averaging),
	)
	fixed := len(c.Peers) > 0
	switch {
	case err != nil:
		return err
	case fixed == (c.Client != nil):
		return invalid("a group needs either a list of peers or a client of the service, and not both")
	case c.Fair && c.Locks != RicartAgrawala:
		return invalid("only %s can be fair, not %s", RicartAgrawala, c.Locks)
	case fixed && c.Listen == "":
		return invalid("a member with a list of peers needs its own address to listen on")
	case !fixed && c.TTL != 0:
		return invalid("with the service, the TTL is the client's: set it with takt.TTL")
	case c.TTL != 0 && c.TTL < api.MinTTL:
		return invalid("a TTL of %v; the shortest is %v", c.TTL, api.MinTTL)
	}
	c.TTL, c.Logger = cmp.Or(c.TTL, DefaultTTL), cmp.Or(c.Logger, slog.Default())
	return cmp.Or(c.completeTLS(), c.completeAddresses())
}

func (c *Config) completeTLS() error {
	if c.TLSDir != "" && c.TLS == nil {
		folder, err := auth.Open(c.TLSDir, c.Logger)
		if err != nil {
			return invalid("%v", err)
		}
		if err := folder.Identity().May(auth.Client, c.Name); err != nil {
			return grant.Errorf(grant.ErrDenied, "permission denied: %v", err)
		}
		c.TLS = folder.GroupConfig(c.Name)
	}
	if c.TLS == nil || c.TLS.ClientAuth != tls.NoClientCert {
		return nil
	}
	c.TLS = c.TLS.Clone()
	c.TLS.ClientAuth, c.TLS.ClientCAs = tls.RequireAndVerifyClientCert, cmp.Or(c.TLS.ClientCAs, c.TLS.RootCAs)
	if c.TLS.ClientCAs == nil {
		return invalid("the TLS settings would admit anyone: set RootCAs to the authority of the members' certificates")
	}
	return nil
}

func (c *Config) completeAddresses() (err error) {
	if c.Listen, err = c.address(cmp.Or(c.Listen, "127.0.0.1:0"), true); err != nil {
		return err
	}
	if c.Advertise != "" {
		if c.Advertise, err = c.address(c.Advertise, false); err != nil {
			return err
		}
	}
	if c.Client != nil {
		if host, _, _ := net.SplitHostPort(c.Listen); c.Advertise == "" && everywhere(host) {
			return invalid("the others cannot dial %s: listen on one address, or give the one to advertise", c.Listen)
		}
		return nil
	}
	if c.Advertise, err = c.address(cmp.Or(c.Advertise, c.Listen), false); err != nil {
		return err
	}
	peers := []string{c.Advertise}
	for _, addr := range c.Peers {
		if strings.TrimSpace(addr) == "" {
			continue
		}
		if addr, err = c.address(addr, false); err != nil {
			return err
		}
		peers = append(peers, addr)
	}
	if c.Peers = api.Distinct(peers); len(c.Peers) > maxMembers {
		return invalid("%d peers; the most is %d", len(c.Peers), maxMembers)
	}
	return nil
}

// address checks a HOST:PORT, and returns its usual spelling.
func (c *Config) address(addr string, listening bool) (string, error) {
	host, digits, err := net.SplitHostPort(strings.ToLower(strings.TrimSpace(addr)))
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil || len(host) > 253 {
		return "", invalid("the address %q is not HOST:PORT, as in 127.0.0.1:7500", addr)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case c.TLS == nil && (err != nil || !ip.IsLoopback()):
		return "", invalid("%s is not a loopback address; beyond loopback a group needs TLS, for which 'takt init' makes certificates", addr)
	case !listening && (port == 0 || everywhere(host)):
		return "", invalid("the others cannot dial %s: listen on one address and port, or give the one to advertise", addr)
	}
	return net.JoinHostPort(host, fmt.Sprint(port)), nil
}

func everywhere(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// settings is what members must agree on.
func (c *Config) settings() map[string]string {
	s := map[string]string{
		"group name": c.Name, "order": string(c.Order), "lock algorithm": string(c.Locks), "fairness": fmt.Sprint(c.Fair),
		"election algorithm": string(c.Election), "time algorithm": string(c.Time), "peer list": strings.Join(c.Peers, ","),
	}
	if c.Client == nil {
		s["time to live"] = c.TTL.String()
	}
	return s
}
