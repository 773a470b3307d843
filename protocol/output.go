package protocol

// Output is the queue through which a machine's results leave it. Whoever
// called the machine drains the queue after each step. The zero value is empty.
type Output[E any] struct {
	events []E
	next   int
}

// Emit adds a result.
func (o *Output[E]) Emit(e E) { o.events = append(o.events, e) }

// Drain yields the waiting results in order and forgets them:
//
//	for e := range m.Events.Drain { ... }
//
// The loop's body may call the machine; what that emits is yielded too.
func (o *Output[E]) Drain(yield func(E) bool) {
	for o.next < len(o.events) {
		e := o.events[o.next]
		o.next++
		if !yield(e) {
			return
		}
	}
	clear(o.events)
	o.events, o.next = o.events[:0], 0
}
