package group_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/group"
	"github.com/takt/takt/trace"
)

func TestTraceOrdersCriticalSections(t *testing.T) {
	var logs [2]bytes.Buffer
	var recorders [3]*trace.Recorder // the last member keeps no trace
	members := fixed(t, 3, func(i int, c *group.Config) {
		if i < len(logs) {
			recorders[i] = trace.NewRecorder(fmt.Sprint("m", i), &logs[i])
			c.Trace = recorders[i]
		}
	})
	for i := range logs {
		l, err := members[i].Lock(patient(t), "printer")
		must(t, err)
		recorders[i].Event("print")
		must(t, l.Unlock())
	}
	must(t, recorders[0].Close())
	must(t, recorders[1].Close())

	log, err := trace.Read(trace.Format{Partial: true}, trace.Source{R: &logs[0]}, trace.Source{R: &logs[1]})
	must(t, err)
	x := log.Executions[0]
	var prints []int
	for i, e := range x.Events {
		if e.Text == "print" {
			prints = append(prints, i)
		}
	}
	var labels []string
	for _, m := range x.Messages {
		labels = append(labels, m.Label)
	}
	if len(prints) != 2 || x.Compare(prints[0], prints[1]) != clock.Before || !strings.Contains(strings.Join(labels, ","), "REQUEST printer") {
		t.Errorf("the events %v are not ordered by the messages %q", prints, labels)
	}
}
