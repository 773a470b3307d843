package grant

import "time"

// Options is what the options of package takt set, where they are documented.
type Options struct {
	Shared   bool
	Limit    *int
	Inside   []uint64 // the Handle of each outer lock
	Note     string
	MaxHold  time.Duration
	Every    time.Duration
	Grace    *time.Duration
	Priority int
	Preempt  bool
	Value    string
}

// Collect applies options in order.
func Collect[O ~func(*Options)](options []O) Options {
	if len(options) == 0 {
		return Options{} // the usual case, which need not allocate
	}
	var o Options
	for _, option := range options {
		option(&o)
	}
	return o
}
