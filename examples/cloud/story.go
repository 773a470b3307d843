package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/takt/takt"
	"github.com/takt/takt/clock"
	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
	"github.com/takt/takt/trace/tracehttp"
)

type cure struct {
	name string
	// await has the writer wait until the other's replica has the save, which delays every save.
	await bool
	// carry sends the writer's position with REFRESH, and the replica holds the read until it has caught up.
	carry bool
}

var cures = []cure{
	{name: "No cure"},
	{name: "Wait for replication", await: true},
	{name: "Carry the position", carry: true},
}

// The texts of the events that detect looks for.
const (
	saved = "SAVE version %d"
	read  = "READ version %d"
)

// app is one application, with its own client, recorder and HTTP server.
type app struct {
	client   *takt.Client
	recorder *trace.Recorder
	log      bytes.Buffer
	key      string
	listener net.Listener
	server   *http.Server
}

func startApp(ctx context.Context, name, replica string, c cure) (a *app, err error) {
	a = &app{key: "document/" + c.name}
	if a.client, err = takt.Connect(ctx, replica); err != nil {
		return nil, err
	}
	var options []trace.Option
	if c.carry {
		options = append(options, trace.Carry(a.client)) // this line is the whole cure
	}
	a.recorder = trace.NewRecorder(name, &a.log, options...)
	if a.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		a.client.Close()
		return nil, err
	}
	a.server = &http.Server{Handler: tracehttp.Handler(a.recorder, http.HandlerFunc(a.refresh))}
	go func() { _ = a.server.Serve(a.listener) }() // it ends with close
	return a, nil
}

func (a *app) close() {
	a.server.Close()
	a.client.Close()
}

// refresh reads from the replica, which may lag.
func (a *app) refresh(w http.ResponseWriter, r *http.Request) {
	value, err := a.client.Get(r.Context(), a.key, takt.Causal())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	version, _ := strconv.Atoi(string(value)) // 0 before the first save
	a.recorder.Event(fmt.Sprintf(read, version))
}

// save writes a version, and then has the other application refresh.
func (a *app) save(ctx context.Context, version int, other *app, otherReplica *takt.Client) error {
	if err := a.client.Put(ctx, a.key, []byte(strconv.Itoa(version))); err != nil {
		return err
	}
	a.recorder.Event(fmt.Sprintf(saved, version))
	if otherReplica != nil {
		if _, err := otherReplica.Get(ctx, a.key, takt.After(a.client.Position())); err != nil {
			return err
		}
		a.recorder.Event("replicated")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+other.listener.Addr().String()+"/refresh", nil)
	if err != nil {
		return err
	}
	reply, err := (&http.Client{Transport: tracehttp.Transport(a.recorder, nil)}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if why, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the refresh failed: %s", why)
	}
	return nil
}

// play has one application save and the other read, swaps them halfway, and returns what they recorded.
func play(ctx context.Context, replicas [2]string, c cure, rounds int) (_ *trace.Execution, err error) {
	var apps [2]*app
	var probes [2]*takt.Client // with which a writer asks how far a replica has got
	for i, replica := range replicas {
		if apps[i], err = startApp(ctx, fmt.Sprint("A", i+1), replica, c); err != nil {
			return nil, err
		}
		defer apps[i].close()
		if c.await {
			if probes[i], err = takt.Connect(ctx, replica); err != nil {
				return nil, err
			}
			defer probes[i].Close()
		}
	}
	for round := range rounds {
		writer := 2 * round / rounds
		reader := 1 - writer
		if err := apps[writer].save(ctx, round+1, apps[reader], probes[reader]); err != nil {
			return nil, err
		}
	}
	var sources []trace.Source
	for _, a := range apps {
		if err := a.recorder.Close(); err != nil {
			return nil, err
		}
		sources = append(sources, trace.Source{Name: a.recorder.Name(), R: &a.log})
	}
	log, err := trace.Read(trace.Format{}, sources...)
	if err != nil {
		return nil, err
	}
	return log.Executions[0], nil
}

// detect finds the reads that missed a save which happened before them. To miss a
// concurrent save is no fault, and only vector clocks can tell the two apart.
func detect(x *trace.Execution) (stale []draw.Finding) {
	saves := map[string]int{}
	for i, e := range x.Events {
		var version int
		if _, err := fmt.Sscanf(e.Text, read, &version); err != nil {
			saves[e.Text] = i
		} else if missed, ok := saves[fmt.Sprintf(saved, version+1)]; ok && x.Compare(missed, i) == clock.Before {
			stale = append(stale, draw.Finding{
				Text:   fmt.Sprintf("%s read version %d, though the saving of version %d at %s happened before it", x.ID(i), version, version+1, x.ID(missed)),
				Events: []int{missed, i},
			})
		}
	}
	return stale
}
