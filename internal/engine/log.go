package engine

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// zapLogger sends etcd's log to ours. Almost all of it is routine to a member of takt,
// elections and absent peers included, so it shows only at the debug level.
func zapLogger(log *slog.Logger, f *fatal) *zap.Logger {
	return zap.New(slogCore{log.With("from", "etcd")}, zap.WithFatalHook(f), zap.WithPanicHook(f))
}

type slogCore struct{ log *slog.Logger }

func (c slogCore) Enabled(level zapcore.Level) bool {
	return level >= zapcore.InfoLevel && c.log.Enabled(context.Background(), slog.LevelDebug)
}

func (c slogCore) With(fields []zapcore.Field) zapcore.Core {
	return slogCore{slog.New(c.log.Handler().WithAttrs(attrs(fields)))}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	c.log.LogAttrs(context.Background(), slog.LevelDebug, entry.Message, append(attrs(fields), slog.String("severity", entry.Level.String()))...)
	return nil
}

func (slogCore) Sync() error { return nil }

func attrs(fields []zapcore.Field) (list []slog.Attr) {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
		list = append(list, slog.Any(key, encoder.Fields[key]))
	}
	return list
}

// fatal ends when etcd would have ended the process, as it does if it cannot write.
type fatal struct {
	context.Context
	cancel context.CancelCauseFunc
}

func newFatal() *fatal {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &fatal{ctx, cancel}
}

// OnWrite never returns: the code that called it assumes so.
func (f *fatal) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	f.cancel(fmt.Errorf("etcd stopped: %s %v", entry.Message, attrs(fields)))
	select {}
}
