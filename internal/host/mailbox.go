package host

import (
	"runtime"
	"sync"
)

// Mailbox carries messages from steps, which may not block, to one goroutine
// that writes them to the network in batches.
type Mailbox[T any] struct {
	mu      sync.Mutex
	ready   sync.Cond
	waiting []T
	closed  bool
}

// NewMailbox returns an empty mailbox.
func NewMailbox[T any]() *Mailbox[T] {
	b := &Mailbox[T]{}
	b.ready.L = &b.mu
	return b
}

// Put adds m, unless the mailbox is closed, and returns how many messages wait.
// The caller bounds that number.
func (b *Mailbox[T]) Put(m T) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.waiting = append(b.waiting, m)
		b.ready.Signal()
	}
	return len(b.waiting)
}

// Close ends Batches once the waiting messages have been taken.
func (b *Mailbox[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.ready.Signal()
}

// Batches yields all that waits, again and again, until Close. A batch is valid
// until the next. Giving way once before taking it lets the goroutines that are
// about to send join in, which batches well and needs no timer.
func (b *Mailbox[T]) Batches(yield func([]T) bool) {
	var batch []T
	for b.wait() {
		runtime.Gosched()
		clear(batch)
		b.mu.Lock()
		batch, b.waiting = b.waiting, batch[:0]
		b.mu.Unlock()
		if !yield(batch) {
			return
		}
	}
}

func (b *Mailbox[T]) wait() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) == 0 && !b.closed {
		b.ready.Wait()
	}
	return len(b.waiting) > 0
}
