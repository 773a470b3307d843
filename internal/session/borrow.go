package session

import "io"

// Borrow returns the session inside a *takt.Client, whose Close then frees nothing until
// giveBack has been called or a TTL has passed. Package takt sets it, and so keeps the
// session out of its own API.
var Borrow func(client io.Closer) (s *Session, giveBack func())
