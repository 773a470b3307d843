package multicast

// Window is the flow control between two members. It makes a sender wait for a slow
// reader, which bounds what both hold in memory. It counts what the application has
// yet to read, so unlike a [Machine] it lasts from one view to the next.
type Window struct {
	// Size is how many bytes may be unread before the sender must wait.
	Size int

	unread int // sent to the peer, and not yet credited by it
	owed   int // read from the peer, and not yet credited to it
}

// overhead stands for the memory that even an empty message takes.
const overhead = 128

// Open reports whether another message may be sent to the peer.
func (w *Window) Open() bool { return w.unread < w.Size }

// Sent counts a message of n bytes to the peer.
func (w *Window) Sent(n int) { w.unread += n + overhead }

// Read counts a message of n bytes from the peer that the application has taken.
// It returns the credit to send to the peer, or 0 while that is too little to bother.
func (w *Window) Read(n int) (credit int) {
	if w.owed += n + overhead; w.owed > w.Size/4 {
		credit, w.owed = w.owed, 0
	}
	return credit
}

// Credit takes in the peer's credit.
func (w *Window) Credit(credit int) { w.unread -= credit }
