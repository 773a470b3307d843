package lab_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
)

// toy logs what it receives, and then does what its script says.
type toy struct {
	log    []string
	script func(t *toy, env env, m string)
}

type (
	env    = protocol.Env[string]
	state  = lab.State[*toy]
	system = lab.System[string, *toy]
)

func (t *toy) Receive(env env, _ protocol.ID, m string) {
	t.log = append(t.log, m)
	t.script(t, env, m)
}

// toys runs one script at n processes. It is given "boot" at each start.
func toys(n int, script func(t *toy, env env, m string), properties ...lab.Property[*toy]) *system {
	return &system{Names: lab.Numbered("p", n), Properties: properties, Boot: func(env env) *toy {
		t := &toy{script: script}
		script(t, env, "boot")
		return t
	}}
}

// sending has every other process send some messages to p0.
func sending(n int, messages ...string) func(...lab.Property[*toy]) *system {
	return func(properties ...lab.Property[*toy]) *system {
		return toys(n, func(_ *toy, env env, m string) {
			for _, text := range messages {
				if m == "boot" && env.Self() != 0 {
					env.Send(0, fmt.Sprint(text, env.Self()))
				}
			}
		}, properties...)
	}
}

// never claims that p0's log is never the given one.
func never(log ...string) lab.Property[*toy] {
	return lab.Always("never", func(s *state) error {
		if slices.Equal(s.Processes[0].log, log) {
			return s.Blamef(0, "has %v", log)
		}
		return nil
	})
}

// hears claims that p0 comes to receive a message, unless it crashes.
func hears(m string) lab.Property[*toy] {
	return lab.Eventually("hears", func(s *state) error {
		if s.Up[0] && !slices.Contains(s.Processes[0].log, m) {
			return errors.New("p0 waits for " + m)
		}
		return nil
	})
}

// asking has p0 ask p1 and wait a second for the answer.
func asking(_ *toy, env env, m string) {
	switch {
	case m == "boot" && env.Self() == 0:
		env.Send(1, "ping")
		env.After(time.Second, "timeout")
	case m == "ping":
		env.Send(0, "pong")
	}
}
