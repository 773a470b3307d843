package trace

import (
	"context"
	"log/slog"
	"slices"
)

// Handler returns a handler that records each record as an event, and passes it
// on to next with one more attribute: clock, such as "api=7,web=4". Its first
// entry names the event.
//
// The event's text is the record's message, and those of its attributes whose
// keys are given. The others stay out of the trace, since next may redact them.
func (r *Recorder) Handler(next slog.Handler, keys ...string) slog.Handler {
	return &handler{recorder: r, next: next, keys: keys}
}

type handler struct {
	recorder *Recorder
	next     slog.Handler
	keys     []string
	shown    string // those of the logger's own attributes that are among keys

	// Groups are kept from next, so that the clock stays outside them.
	groups []group
}

type group struct {
	name  string
	attrs []slog.Attr
}

func (h *handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h *handler) Handle(ctx context.Context, record slog.Record) error {
	text := record.Message + h.shown
	attrs := make([]slog.Attr, 0, 8)
	for a := range record.Attrs {
		text, attrs = text+h.show(a), append(attrs, a)
	}
	for _, g := range slices.Backward(h.groups) {
		attrs = []slog.Attr{slog.GroupAttrs(g.name, slices.Concat(g.attrs, attrs)...)}
	}
	stamped := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	stamped.AddAttrs(attrs...)
	stamped.AddAttrs(slog.String("clock", h.recorder.stamped(text, 0)))
	return h.next.Handle(ctx, stamped)
}

func (h *handler) show(a slog.Attr) string {
	if !slices.Contains(h.keys, a.Key) {
		return ""
	}
	return " " + a.Key + "=" + a.Value.Resolve().String()
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	for _, a := range attrs {
		with.shown += h.show(a)
	}
	if last := len(h.groups) - 1; last >= 0 {
		with.groups = slices.Clone(h.groups)
		with.groups[last].attrs = slices.Concat(h.groups[last].attrs, attrs)
	} else {
		with.next = h.next.WithAttrs(attrs)
	}
	return &with
}

func (h *handler) WithGroup(name string) slog.Handler {
	with := *h
	with.groups = append(slices.Clip(h.groups), group{name: name})
	return &with
}
