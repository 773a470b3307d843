package session

import (
	"context"
	"time"

	"github.com/takt/takt/api"
)

// askTimeout outlasts a server's own wait for a coordinator.
const askTimeout = 3 * time.Second

// Ask puts a question, which must change nothing, to all the servers in a list at once,
// with no lease. It returns the first answer that is final, or else any answer.
func Ask[R any](ctx context.Context, servers string, config Config, ask func(context.Context, api.TaktClient) (reply R, final bool, err error)) (R, error) {
	type answer struct {
		server int
		reply  R
		final  bool
		err    error
	}
	var best *answer
	addrs, err := config.servers(servers)
	if err != nil {
		return answer{}.reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers := make(chan answer, len(addrs))
	for i, addr := range addrs {
		go func() {
			a := answer{server: i}
			conn, err := Dial(addr, config.TLS)
			if a.err = err; err == nil {
				defer conn.Close()
				a.reply, a.final, a.err = ask(ctx, api.NewTaktClient(conn))
			}
			answers <- a
		}()
	}
	failures := make([]error, len(addrs))
	for range addrs {
		a := <-answers
		if failures[a.server] = a.err; a.err == nil {
			if best = &a; a.final {
				break
			}
		}
	}
	if best == nil {
		return answer{}.reply, Unreachable(addrs, failures)
	}
	return best.reply, nil
}
