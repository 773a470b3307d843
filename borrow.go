package takt

import (
	"io"

	"github.com/takt/takt/internal/session"
)

func init() {
	session.Borrow = func(client io.Closer) (*session.Session, func()) {
		c := client.(*Client)
		c.leading.RLock()
		return c.session, c.leading.RUnlock
	}
}
