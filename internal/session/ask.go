package session

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/takt/takt/api"
)

// askTimeout outlasts a server's own wait for a coordinator.
const askTimeout = 3 * time.Second

// Ask puts a question, which must change nothing, to all the servers in a list at once,
// with no lease. It returns the first answer that is final, or else any answer.
func Ask[R any](ctx context.Context, servers string, config Config, ask func(context.Context, api.TaktClient) (reply R, final bool, err error)) (R, error) {
	return askEach(ctx, servers, config, func(ctx context.Context, _ string, service api.TaktClient) (R, bool, error) { return ask(ctx, service) })
}

func askEach[R any](ctx context.Context, servers string, config Config, ask func(context.Context, string, api.TaktClient) (R, bool, error)) (R, error) {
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
				a.reply, a.final, a.err = ask(ctx, addr, api.NewTaktClient(conn))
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

// WithServer runs task on one server of a list, with no lease: the first that suits, or
// else any that answers.
func WithServer(ctx context.Context, servers string, config Config, suits func(context.Context, string, api.TaktClient) (bool, error), task func(api.TaktClient) error) error {
	if _, err := config.servers(servers); err != nil {
		return err
	}
	address, err := askEach(ctx, servers, config, func(ctx context.Context, address string, service api.TaktClient) (string, bool, error) {
		ok, err := suits(ctx, address, service)
		return address, ok, err
	})
	if err != nil {
		return err
	}
	conn, err := Dial(address, config.TLS)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = task(api.NewTaktClient(conn))
	if why := api.FailureOf(err); why != nil {
		return ErrorOf(why)
	} else if status.Code(err) == codes.Unavailable {
		return Unreachable([]string{address}, []error{err})
	}
	return err
}
