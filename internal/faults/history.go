//go:build linux

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// event is a line that a client prints. It has one of its pointers, or Surprise.
type event struct {
	Held      *hold     `json:",omitempty"`
	Attempt   *attempt  `json:",omitempty"`
	Delivered *delivery `json:",omitempty"`
	Done      *progress `json:",omitempty"`
	Surprise  string    `json:",omitempty"` // an error that no fault excuses
}

// progress says that an operation of a workload has succeeded.
type progress struct {
	Workload string
	Began    time.Duration
}

// history is all that the clients have reported.
type history struct {
	mu         sync.Mutex
	file       io.Writer
	holds      []hold
	attempts   []attempt
	deliveries []delivery
	latest     map[worker]time.Duration // when its latest success began
	surprise   error
}

type worker struct{ client, workload string }

// read records a client's events until it ends.
func (h *history) read(client string, events io.Reader) {
	lines := bufio.NewReader(events)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			e.Surprise = fmt.Sprintf("printed %q: %v", line, err)
		}
		h.record(client, e, line)
	}
}

func (h *history) record(client string, e event, line []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case e.Held != nil:
		h.holds = append(h.holds, *e.Held)
	case e.Attempt != nil:
		h.attempts = append(h.attempts, *e.Attempt)
	case e.Delivered != nil:
		h.deliveries = append(h.deliveries, *e.Delivered)
	case e.Done != nil:
		h.latest[worker{client, e.Done.Workload}] = e.Done.Began
		return
	default:
		h.surprise = cmp.Or(h.surprise, fmt.Errorf("%s: %s", client, e.Surprise))
	}
	_, _ = h.file.Write(line) // the file is only for people
}

// idle lists the workers that have had no success that began after since.
func (h *history) idle(clients []*process, workloads []workload, since time.Duration) (idle []worker) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range clients {
		for _, w := range workloads {
			if key := (worker{c.name, w.name}); h.latest[key] <= since {
				idle = append(idle, key)
			}
		}
	}
	return idle
}

func (h *history) surprised() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.surprise
}

// check judges the history, once the clients have ended.
func (h *history) check(out io.Writer) error {
	holds, holdsErr := checkHolds(h.holds)
	commits, unknown, attemptsErr := checkAttempts(h.attempts)
	messages, deliveriesErr := checkDeliveries(h.deliveries)
	if err := errors.Join(holdsErr, attemptsErr, deliveriesErr, h.surprise); err != nil {
		return err
	}
	fmt.Fprintf(out, "No violation in %d grants, %d commits (and %d of unknown outcome) and %d multicasts.\n", holds, commits, unknown, messages)
	return nil
}

var (
	printing sync.Mutex
	printer  = json.NewEncoder(os.Stdout)
)

// report is unbuffered: what a client has reported outlives its SIGKILL.
func report(e event) {
	printing.Lock()
	defer printing.Unlock()
	if err := printer.Encode(e); err != nil {
		panic(err)
	}
}
