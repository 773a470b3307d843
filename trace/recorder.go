package trace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Recorder keeps one process's vector clock and writes its log. It is safe for
// concurrent use.
//
// Each event is one Write, made before the call returns, so a process that is
// killed has logged every event that another could have heard of.
type Recorder struct {
	name     string
	position Position
	file     *os.File // if the recorder opened it

	mu      sync.Mutex
	w       io.Writer
	err     error
	clock   []count        // this host's entry is the first
	index   map[string]int // into clock
	widest  int            // what the clock could come to in a stamp
	ignored uint64
	line    []byte
	heard   []count
}

// Position is how far a client has read or written in a replicated store.
// takt's Client is one.
type Position interface {
	Position() uint64
	// Observe makes later causal reads reflect at least the given position.
	Observe(position uint64)
}

// Option changes how a [Recorder] works.
type Option func(*Recorder)

// Carry puts p's position in the stamps that a recorder sends, and tells p of
// those that it receives. A causal read then sees every write that could have caused it.
func Carry(p Position) Option { return func(r *Recorder) { r.position = p } }

// NewRecorder starts a log on w. No two processes whose logs are read together
// may have one name, and a restarted process needs a new one: [Create] sees to that.
func NewRecorder(name string, w io.Writer, options ...Option) *Recorder {
	name = hostName(name)
	r := &Recorder{name: name, w: w, clock: []count{{name, 0}}, index: map[string]int{name: 0}, widest: positionWidth + entryWidth(name)}
	for _, option := range options {
		option(r)
	}
	_, r.err = io.WriteString(w, logHeader)
	return r
}

// Create starts a log in the file NAME.log of a folder, which it makes if need
// be. If that file exists, the host and its file are called NAME~2, and so on.
func Create(dir, name string, options ...Option) (*Recorder, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("trace: %w", err)
	}
	for host, run := name, 2; ; host, run = fmt.Sprintf("%s~%d", name, run), run+1 {
		path := filepath.Join(dir, unsafeInPaths.Replace(hostName(host))+".log")
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("trace: %w", err)
		}
		r := NewRecorder(host, file, options...)
		r.file = file
		return r, nil
	}
}

var unsafeInPaths = strings.NewReplacer("/", "_", ":", "_")

// Name is the host's name as the log spells it.
func (r *Recorder) Name() string { return r.name }

// Event records a local event.
func (r *Recorder) Event(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record(text, count{})
}

// Send records the sending of a message, and returns the stamp to send with it:
// printable ASCII, at most [MaxStamp] bytes. Several receivers may get one stamp.
// The label says what the message is, and to is for the reader only.
func (r *Recorder) Send(label, to string) (stamp string) {
	var position uint64
	if r.position != nil {
		position = r.position.Position()
	}
	return r.stamped(SendText(label, to), position)
}

// stamped records an event and returns its stamp.
func (r *Recorder) stamped(text string, position uint64) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record(text, count{})
	r.line = appendStamp(r.line[:0], r.clock, position)
	return string(r.line)
}

// Receive records the receipt of a message, and reports whether its stamp was
// used. Without a usable stamp the event is recorded as a local one; unless the
// stamp is empty, [Recorder.Ignored] counts it.
func (r *Recorder) Receive(label, stamp string) bool {
	r.mu.Lock()
	heard, position, ok := parseStamp(r.heard[:0], stamp)
	r.heard = heard
	if ok = ok && r.merge(heard); ok {
		r.record(ReceiveText(label, heard[0].host), heard[0])
	} else {
		r.record("receive "+label, count{})
		if stamp != "" {
			r.ignored++
		}
	}
	r.mu.Unlock()
	// Reads depend on the position, so it counts even if the clock did not fit.
	if position > 0 && r.position != nil {
		r.position.Observe(position)
	}
	return ok
}

// merge takes in all of a clock or none of it.
func (r *Recorder) merge(heard []count) bool {
	widest := r.widest
	for _, c := range heard {
		if i, known := r.index[c.host]; !known {
			widest += entryWidth(c.host)
		} else if i == 0 && c.n > r.clock[0].n { // another process has, or had, this name
			return false
		}
	}
	if widest > MaxStamp {
		return false
	}
	r.widest = widest
	for _, c := range heard {
		if i, known := r.index[c.host]; known {
			r.clock[i].n = max(r.clock[i].n, c.n)
		} else {
			c.host = strings.Clone(c.host)
			r.index[c.host], r.clock = len(r.clock), append(r.clock, c)
		}
	}
	return true
}

func (r *Recorder) record(text string, from count) {
	r.clock[0].n++
	if r.err == nil { // a log with a gap could not be read at all
		r.line = appendEvent(r.line[:0], time.Now(), from, r.name, r.clock, text)
		_, r.err = r.w.Write(r.line)
	}
}

// Ignored counts the stamps that were malformed, longer than [MaxStamp], from a
// namesake of this host, or with more hosts than this one's stamps have room for.
func (r *Recorder) Ignored() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ignored
}

// Err returns the error that ended the log, if a write has failed. The recorder
// goes on stamping messages after that.
func (r *Recorder) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Close ends the log, closes the file if [Create] opened it, and returns [Recorder.Err].
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		r.err = errors.Join(r.err, r.file.Close())
	}
	r.w, r.file = io.Discard, nil
	return r.err
}
