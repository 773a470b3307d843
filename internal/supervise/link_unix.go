//go:build linux || darwin

package supervise

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"
)

// A message passes between the wrapper and the watchdog. Its text is arbitrary
// bytes, as arguments and environment variables are.
type message struct {
	kind   kind
	number int64
	text   string
}

type kind byte

// From the wrapper. The first five describe the command and come before orderStart.
const (
	orderArg             kind = iota // text is the next argument
	orderEnv                         // text is the next environment variable
	orderGrace                       // number is Config.Grace
	orderLeaveBackground             // Config.LeaveBackground is set
	orderForeground                  // the command starts with the terminal
	orderDeadline                    // number is the lease's deadline
	orderStart                       // text is the program's path
	orderSignal                      // number is a signal for the command
	orderRevoke                      // the command has to stop
)

// From the watchdog.
const (
	reportStarted   kind = iota + 64 // number is the command's process and group id
	reportFailed                     // number is why it did not start, an errno; nothing follows
	reportStopped                    // number is the signal that suspended it
	reportRevoked                    // it is being stopped for the lease's sake
	reportLeftovers                  // what it left in the background is being stopped
	reportEnded                      // all are dead, and number is its wait status; nothing follows
)

const headerSize = 1 + 8 + 4 // kind, number, length of text

// send ignores errors: the reader of the link learns when the other end has gone.
func send(link *os.File, messages ...message) {
	var b []byte
	for _, m := range messages {
		b = append(b, byte(m.kind))
		b = binary.NativeEndian.AppendUint64(b, uint64(m.number))
		b = binary.NativeEndian.AppendUint32(b, uint32(len(m.text)))
		b = append(b, m.text...)
	}
	_, _ = link.Write(b)
}

// receive delivers the link's messages, and closes the channel when the other end has gone.
func receive(link *os.File) <-chan message {
	messages := make(chan message, 256) // an environment's worth, to save hand-offs
	go func() {
		defer close(messages)
		r := bufio.NewReader(link)
		for {
			var header [headerSize]byte
			if _, err := io.ReadFull(r, header[:]); err != nil {
				return
			}
			text := make([]byte, binary.NativeEndian.Uint32(header[9:]))
			if _, err := io.ReadFull(r, text); err != nil {
				return
			}
			messages <- message{kind(header[0]), int64(binary.NativeEndian.Uint64(header[1:])), string(text)}
		}
	}()
	return messages
}
