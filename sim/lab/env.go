package lab

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/trace/draw"
)

// env is what the lab hands to a process. The functions of this file recognise
// it, and do something harmless under any other host or behind [protocol.Child].
type env[M any] struct {
	protocol.Env[M]
	world *sim.World[M] // nil in a search
	probe *probe[M]     // nil in a run
	note  func(note)    // nil if nobody listens
}

// Sometime is for a workload: it delivers m to this process after a random time
// up to within. In a search it arrives at any moment, whereas a timer of
// [protocol.Env.After] is a timeout, and waits for the messages on their way.
func Sometime[M any](host protocol.Env[M], within time.Duration, m M) {
	switch e, ok := host.(*env[M]); {
	case !ok:
		host.After(within/2, m)
	case e.probe != nil:
		e.probe.ask(action, e.Self(), 0, m)
	default:
		e.After(e.world.Between(0, within), m)
	}
}

// Stopwatch is the true time, for measurements. In a search it is 0, so that
// what is measured does not tell states apart.
func Stopwatch[M any](host protocol.Env[M]) time.Duration {
	switch e, ok := host.(*env[M]); {
	case !ok:
		return host.Now()
	case e.world != nil:
		return e.world.Now()
	}
	return 0
}

// Note adds an event of this process to the picture and the log.
func Note[M any](host protocol.Env[M], format string, args ...any) {
	tell(host, note{}, format, args)
}

// Mark is like [Note], and shows the process as waiting, in a critical section or
// leading from this event until its next Mark. The kind "" shows nothing.
func Mark[M any](host protocol.Env[M], kind draw.SpanKind, format string, args ...any) {
	tell(host, note{marks: true, span: kind}, format, args)
}

// Cut is like [Note], and draws the named cut through this point. If the process
// has just received a message, and done nothing since, before says that the cut
// passes before that receipt, as it does for a snapshot's marker.
func Cut[M any](host protocol.Env[M], name string, before bool, format string, args ...any) {
	tell(host, note{cut: name, before: before}, format, args)
}

type note struct {
	text   string
	marks  bool
	span   draw.SpanKind
	cut    string
	before bool
}

func tell[M any](host protocol.Env[M], n note, format string, args []any) {
	if e, ok := host.(*env[M]); ok && e.note != nil {
		n.text = fmt.Sprintf(format, args...)
		e.note(n)
	}
}
