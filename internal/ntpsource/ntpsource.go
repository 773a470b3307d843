// Package ntpsource asks NTP servers the time.
package ntpsource

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/beevik/ntp"

	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/timekeeper"
	"github.com/takt/takt/protocol/timesync"
)

// Timeout is how long a server has to answer, finding its address included.
const Timeout = 1500 * time.Millisecond

// Polite is the pace for following NTP servers: one packet each every 64 s. Until
// the first success it hurries, but stays above the 15 s that RFC 4330 sets.
var Polite = timesync.Config{Period: 64 * time.Second, Retry: 16 * time.Second, Window: Timeout + time.Second}

// Parse makes sources of addresses written as HOST or HOST:PORT.
func Parse(addresses []string) ([]timekeeper.Source, error) {
	var sources []timekeeper.Source
	for _, text := range addresses {
		address, ok := withPort(strings.ToLower(strings.TrimSpace(text)))
		if !ok {
			return nil, fmt.Errorf("%q is not the address of an NTP server: write HOST or HOST:PORT", text)
		}
		sources = append(sources, timekeeper.Source{Name: address, Ask: func(ctx context.Context) (timekeeper.Answer, error) {
			return ask(ctx, address)
		}})
	}
	return sources, nil
}

func withPort(address string) (string, bool) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		name, port = strings.Trim(address, "[]"), "123"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(name)
	ok := err == nil && number > 0 && name != "" && !strings.ContainsFunc(name, foreign) && (notIP == nil || !strings.Contains(name, ":"))
	return net.JoinHostPort(name, strconv.FormatUint(number, 10)), ok
}

// foreign reports whether r has no place in a host name or an IP address.
func foreign(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_:%", r)
}

func ask(ctx context.Context, address string) (timekeeper.Answer, error) {
	r, err := query(ctx, address)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return timekeeper.Answer{}, fmt.Errorf("no answer in %v", Timeout)
	case err != nil:
		return timekeeper.Answer{}, err
	case r.KissCode == "RATE":
		return timekeeper.Answer{}, fmt.Errorf("%w (kiss-of-death RATE)", timekeeper.ErrTooOften)
	case r.KissCode == "DENY", r.KissCode == "RSTR":
		return timekeeper.Answer{}, fmt.Errorf("%w (kiss-of-death %s)", timekeeper.ErrDenied, r.KissCode)
	case r.Leap == ntp.LeapNotInSync:
		return timekeeper.Answer{}, errors.New("it is not synchronised itself")
	}
	if err := r.Validate(); err != nil {
		return timekeeper.Answer{}, err
	}
	t := r.Timestamps
	return timekeeper.Answer{
		Exchange: timesync.Exchange{
			Asked: time.Duration(t.ClientXmit.UnixNano()),
			Held:  t.ServerXmit.Sub(t.ServerRecv),
			Time:  time.Duration(t.ServerXmit.UnixNano()),
			Error: r.RootDelay/2 + r.RootDispersion + r.Precision.Abs(),
		},
		Arrived: time.Duration(t.ClientRecv.UnixNano()),
	}, nil
}

// query stamps its side of the exchange with local time, so that it does not
// matter what the wall clock shows or whether it is set meanwhile.
func query(ctx context.Context, address string) (*ntp.Response, error) {
	deadline := time.Now().Add(Timeout)
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "udp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return ntp.QueryWithOptions(address, ntp.QueryOptions{
		Timeout:       time.Until(deadline),
		Dialer:        func(string, string) (net.Conn, error) { return conn, nil },
		GetSystemTime: func() time.Time { return time.Unix(0, int64(host.Now())) },
	})
}
