package session

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/timekeeper"
	"github.com/takt/takt/protocol/timesync"
)

// MaxSkew is how far a server's clock may be from the others' before it is at fault.
const MaxSkew = 500 * time.Millisecond

var (
	// ServerPace is how the servers' own clocks are compared. They need know no true
	// time, so the result is their median.
	ServerPace = timesync.Config{Window: time.Second, Retry: 10 * time.Millisecond, Burst: 3, Tolerance: MaxSkew}
	clientPace = timesync.Config{Window: time.Second, Retry: 10 * time.Millisecond, Burst: 3}
)

// Clock follows the cluster's time, from the first call until the session closes.
func (s *Session) Clock() *timekeeper.Face {
	s.clockOnce.Do(func() {
		ask := func(ctx context.Context) (timekeeper.Answer, error) {
			return Call(ctx, s, true, func(ctx context.Context, service api.TaktClient) (timekeeper.Answer, error) {
				asked := host.Now()
				reply, err := service.Time(ctx, &api.TimeRequest{})
				return AnswerOf(asked, reply), err
			})
		}
		s.clock.SetSources([]timekeeper.Source{{Name: "the coordinator", Ask: ask}})
	})
	return s.clock.Face
}

// AskOwnClock asks a server for its own time.
func AskOwnClock(ctx context.Context, conn *grpc.ClientConn) (timekeeper.Answer, error) {
	asked := host.Now()
	reply, err := api.NewTaktClient(conn).Time(ctx, &api.TimeRequest{Own: true})
	if err != nil {
		return timekeeper.Answer{}, errors.New(causeOf(err))
	}
	return AnswerOf(asked, reply), nil
}

// AnswerOf is a reply that has just come to a request sent at local time asked.
func AnswerOf(asked time.Duration, reply *api.TimeReply) timekeeper.Answer {
	return timekeeper.Answer{Arrived: host.Now(), Exchange: timesync.Exchange{
		Asked: asked, Time: reply.GetTime().AsTime().Sub(time.Unix(0, 0)), Error: reply.GetBound().AsDuration(),
	}}
}
