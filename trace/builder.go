package trace

import (
	"bufio"
	"io"
	"strings"
	"time"
)

// Builder makes an [Execution] from events that are told to it in the order in
// which they happened, and works out their clocks. Hosts are indexes into the
// names given to [NewBuilder], and times count from the start of the run.
type Builder struct {
	x Execution
}

// NewBuilder starts an execution among the named hosts.
func NewBuilder(hosts ...string) *Builder {
	b := &Builder{}
	for _, name := range hosts {
		b.AddHost(name)
	}
	return b
}

// AddHost adds a host and returns its index.
func (b *Builder) AddHost(name string) int {
	b.x.Hosts = append(b.x.Hosts, name)
	b.x.byHost = append(b.x.byHost, nil)
	return len(b.x.Hosts) - 1
}

// Execution returns the execution, which grows as the builder is told more.
func (b *Builder) Execution() *Execution { return &b.x }

// Event adds a local event and returns its index.
func (b *Builder) Event(host int, at time.Duration, text string) (event int) {
	return b.add(host, at, text, nil)
}

// Send adds the sending of a message and returns the message's index. Sends of
// one label to several hosts, with nothing between them, are one multicast event.
func (b *Builder) Send(from, to int, at time.Duration, label string) (message int) {
	x := &b.x
	if b.extendsMulticast(from, to, at, label) {
		x.Events[len(x.Events)-1].Text += ", " + x.Hosts[to]
	} else {
		b.add(from, at, SendText(label, x.Hosts[to]), nil)
	}
	x.Messages = append(x.Messages, Message{From: from, To: to, Send: len(x.Events) - 1, Receive: None, Label: label})
	return len(x.Messages) - 1
}

func (b *Builder) extendsMulticast(from, to int, at time.Duration, label string) bool {
	last, found := len(b.x.Events)-1, false
	for i := len(b.x.Messages) - 1; i >= 0 && b.x.Messages[i].Send == last; i-- {
		if m := b.x.Messages[i]; m.From != from || m.To == to || m.Label != label {
			return false
		}
		found = true
	}
	return found && b.x.Events[last].Time.Equal(Epoch.Add(at))
}

// Deliver adds the receipt of a message and returns that event's index. To
// deliver a message again is to duplicate it.
func (b *Builder) Deliver(message int, at time.Duration) (event int) {
	x := &b.x
	if m := x.Messages[message]; m.Receive != None {
		message, x.Messages = len(x.Messages), append(x.Messages, m)
	}
	m := &x.Messages[message]
	m.Receive, m.Lost = b.add(m.To, at, ReceiveText(m.Label, x.Hosts[m.From]), x.Events[m.Send].clock), false
	return m.Receive
}

// Drop marks a message as lost, unless a copy of it has arrived.
func (b *Builder) Drop(message int) {
	m := &b.x.Messages[message]
	m.Lost = m.Receive == None
}

// Epoch is the wall time at which a built execution starts.
var Epoch = time.Unix(0, 0).UTC()

func (b *Builder) add(host int, at time.Duration, text string, heard vector) int {
	x := &b.x
	own := x.byHost[host]
	v := heard.with(vector{{int32(host), int32(len(own) + 1)}})
	if len(own) > 0 {
		v = v.with(x.Events[own[len(own)-1]].clock)
	}
	x.byHost[host] = append(own, len(x.Events))
	x.Events = append(x.Events, Event{Host: host, Seq: len(own) + 1, Text: text, Time: Epoch.Add(at), clock: v})
	return len(x.Events) - 1
}

// SendText and [ReceiveText] word the two ends of a message. When a log uses
// both, a picture of it puts the label on the arrow.
func SendText(label, to string) string { return "send " + label + " to " + to }

// ReceiveText is the counterpart of [SendText].
func ReceiveText(label, from string) string { return "receive " + label + " from " + from }

// labelOf undoes SendText and ReceiveText. Any other wording has no label.
func labelOf(sent, received string) string {
	rest, ok := strings.CutPrefix(received, "receive ")
	end := strings.LastIndex(rest, " from ")
	if !ok || end < 0 || !strings.HasPrefix(sent, "send "+rest[:end]+" to ") {
		return ""
	}
	return rest[:end]
}

// WriteLog writes the execution in the format of a [Recorder].
func (x *Execution) WriteLog(w io.Writer) error {
	names := make([]string, len(x.Hosts))
	for i, name := range x.Hosts {
		names[i] = hostName(name)
	}
	senders := make([]count, len(x.Events))
	for _, m := range x.Messages {
		if m.Receive != None && !m.Inferred {
			senders[m.Receive] = count{names[m.From], uint64(x.Events[m.Send].Seq)}
		}
	}
	out := bufio.NewWriter(w)
	_, _ = out.WriteString(logHeader) // Flush reports the first error
	var counts []count
	for i, e := range x.Events {
		counts = counts[:0]
		for _, known := range e.clock {
			counts = append(counts, count{names[known.host], uint64(known.count)})
		}
		_, _ = out.Write(appendEvent(out.AvailableBuffer(), e.Time, senders[i], names[e.Host], counts, e.Text))
	}
	return out.Flush()
}
