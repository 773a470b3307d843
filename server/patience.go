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
// has begun or ceased to lead etcd. It waits for its rival, and not for the coordinator
// that it knows of: a successor stalls most while it takes over, before anyone has heard.
func (s *Server) patience(leading bool, rival string) (wait time.Duration, epoch uint64) {
	wait = min(time.Duration(s.doorway.open.Load()-hastyCrowd)*patiencePerClient, longestPatience)
	if wait <= 0 {
		return 0, 0
	}
	s.node.host.Do(func(coordinator.Env) {
		if ttl := s.node.machine.ShortestTTL(); ttl > 0 {
			wait = min(wait, ttl/5) // every lease must outlast the failover that may follow
		}
	})
	switch r := s.node.reign.Load(); {
	case leading && rival != "" && s.mayBeAlive(rival):
		return wait, 0
	case !leading && r.here && s.life.Err() == nil:
		// Its successor may not have been chosen at once, and deposes it in any case.
		return 2 * wait, r.coordinator.GetEpoch()
	}
	return 0, 0
}

// mayBeAlive is false within moments when the process at address has ended, though not
// when it is frozen.
func (s *Server) mayBeAlive(address string) bool {
	conn, err := s.peers.dial(address)
	if err != nil {
		return false
	}
	conn.Connect()
	return conn.GetState() != connectivity.TransientFailure
}
