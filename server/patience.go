package server

import (
	"time"

	"google.golang.org/grpc/connectivity"
)

// With thousands of clients, one garbage collection can make the coordinator miss etcd's
// heartbeats. A failover would then cost far more than the stall, as they would all
// report. So the larger the crowd, the longer a coordinator that may be alive is given.
const (
	hastyCrowd        = 500 // connections, up to which there is no wait
	patiencePerClient = time.Millisecond
	longestPatience   = 3 * time.Second
)

// patience is how long the coordinator stays where it is, once this server has begun or
// ceased to lead etcd.
func (s *Server) patience(leading bool) time.Duration {
	wait := min(time.Duration(s.doorway.open.Load()-hastyCrowd)*patiencePerClient, longestPatience)
	switch r := s.node.reign.Load(); {
	case wait <= 0:
	case leading && !r.here && s.connectedTo(r.coordinator.GetAddress()):
		return wait
	case !leading && r.here && s.life.Err() == nil:
		return 2 * wait // its successor may not have been chosen at once, and deposes it in any case
	}
	return 0
}

// connectedTo is false at once when the process at address has ended, though not when
// it is frozen. Asking the coordinator for the time keeps the connection open.
func (s *Server) connectedTo(address string) bool {
	conn, err := s.peers.dial(address)
	return err == nil && conn.GetState() == connectivity.Ready
}
