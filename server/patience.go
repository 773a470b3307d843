package server

import (
	"time"

	"google.golang.org/grpc/connectivity"

	"github.com/takt/takt/internal/coordinator"
)

// With thousands of clients, one garbage collection can make the coordinator miss etcd's
// heartbeats. A failover would then cost far more than the stall, as they would all
// report. So the larger the crowd, the longer a coordinator that may be alive is given.
const (
	hastyCrowd        = 500 // connections, up to which there is no wait
	patiencePerClient = time.Millisecond
	longestPatience   = 3 * time.Second
)

// patience is how long the coordinator of an epoch stays where it is, once this server
// has begun or ceased to lead etcd.
func (s *Server) patience(leading bool) (wait time.Duration, epoch uint64) {
	r := s.node.reign.Load()
	switch wait = min(time.Duration(s.doorway.open.Load()-hastyCrowd)*patiencePerClient, longestPatience); {
	case wait <= 0:
	case leading && !r.here && s.connectedTo(r.coordinator.GetAddress()):
		return s.withinLeases(wait), r.coordinator.GetEpoch()
	case !leading && r.here && s.life.Err() == nil:
		// Its successor may not have been chosen at once, and deposes it in any case.
		return 2 * s.withinLeases(wait), r.coordinator.GetEpoch()
	}
	return 0, 0
}

// withinLeases leaves every lease the time to outlast a failover after the wait.
func (s *Server) withinLeases(wait time.Duration) time.Duration {
	s.node.host.Do(func(coordinator.Env) {
		if ttl := s.node.machine.ShortestTTL(); ttl > 0 {
			wait = min(wait, ttl/5)
		}
	})
	return wait
}

// connectedTo is false at once when the process at address has ended, though not when
// it is frozen. Asking the coordinator for the time keeps the connection open.
func (s *Server) connectedTo(address string) bool {
	conn, err := s.peers.dial(address)
	return err == nil && conn.GetState() == connectivity.Ready
}
