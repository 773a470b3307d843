package group

import "github.com/takt/takt/protocol/member"

// A frame is a stamp and then a message. The stamp is empty unless the sender has a
// Config.Trace, so members need not agree on tracing.

// stamp begins the frame of a message, and records its sending.
func (c *Config) stamp(buffer []byte, m *member.Message, to string) []byte {
	var stamp string
	if c.Trace != nil {
		stamp = c.Trace.Send(m.String(), to)
	}
	walk := codec{data: buffer}
	text(&walk, &stamp)
	return walk.data
}

// cutStamp leaves no message in a malformed frame, which decode then refuses.
func cutStamp(frame []byte) (stamp, message []byte) {
	walk := codec{data: frame, decoding: true}
	n := walk.length(0, len(frame))
	return walk.data[:n], walk.data[n:]
}

// recordReceipt comes before the message is handled, so that its effects follow it in the log.
func (c *Config) recordReceipt(frame []byte, m *member.Message) {
	if c.Trace != nil {
		stamp, _ := cutStamp(frame)
		c.Trace.Receive(m.String(), string(stamp))
	}
}
