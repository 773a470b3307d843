package server

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/takt/takt/api"
)

// doorway counts a listener's connections. Past the limit, a few more are let in, so that
// they can be told why they get nothing, and so that renewals and unlocks still arrive.
type doorway struct {
	net.Listener
	limit int64
	open  atomic.Int64
}

const spareConnections = 1000

func (d *doorway) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if d.open.Load() < d.limit+spareConnections {
			d.open.Add(1)
			return &counted{conn.(*net.TCPConn), sync.OnceFunc(func() { d.open.Add(-1) })}, nil
		}
		_ = conn.Close()
	}
}

// crowded refuses what would keep a connection open, while there are too many.
func (d *doorway) crowded() error {
	if d.open.Load() <= d.limit {
		return nil
	}
	return api.Fail(api.Reason_REASON_OVER_LIMIT, "the server has its limit of %d connections (--max-connections)", d.limit).Err()
}

type counted struct {
	*net.TCPConn
	leave func()
}

func (c *counted) Close() error {
	c.leave()
	return c.TCPConn.Close()
}
