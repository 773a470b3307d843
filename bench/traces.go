package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/takt/takt/internal/browser"
	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
)

var traceSuite = suite{
	name: "traces",
	note: `Clocks have 8 hosts. The record and stamp rows count events, and the peer is one slog record with no attributes; their
latencies are for 100 events. The analyse rows count the events of one log that takt trace reads and checks, as a process of its
own. The page rows count actions on a diagram of 100,000 events, each until it is painted, in Chromium without a GPU.`,
	rows: []row{
		recordRow("record", "an event, written to a file", true, func(r *trace.Recorder) { r.Event("send ORDER to api") }),
		recordRow("stamp", "a sending and its stamp, written to a file", true, func(r *trace.Recorder) { r.Send("ORDER", "api") }),
		recordRow("record-cpu", "an event, discarded", false, func(r *trace.Recorder) { r.Event("send ORDER to api") }),
		recordRow("stamp-cpu", "a sending and its stamp, discarded", false, func(r *trace.Recorder) { r.Send("ORDER", "api") }),
		analyseRow("analyse-250k", 250_000),
		analyseRow("analyse-1m", 1_000_000),
		pageRow("page-open", "load the page", ""),
		pageRow("page-scroll", "scroll to a random place", `set("scroll", Math.random())`),
		pageRow("page-search", "search", `set("search", "GET " + Math.floor(Math.random() * 999))`),
		pageRow("page-choose", "light an event's past and future", `set("search", "n3:" + Math.ceil(Math.random() * 9999)); press("search", "Enter")`),
		pageRow("page-whole", "paint all of it at once", `press("fit", "0")`),
	},
}

const traceHosts = 8

func recordRow(name, about string, toFile bool, record func(*trace.Recorder)) row {
	on := func(system string, start func(io.Writer) func()) contender {
		return contender{system, func(ctx context.Context, r *rig) (result, error) {
			w := io.Discard
			if toFile {
				file, err := scratchFile(r, "events.log")
				if err != nil {
					return result{}, err
				}
				w = file
			}
			const batch = 100 // so that timing an event does not cost more than the event
			one := start(w)
			res, err := r.drive(ctx, 1, func(context.Context, int) error {
				for range batch {
					one()
				}
				return nil
			})
			res.rate *= batch
			return res, err
		}}
	}
	return row{
		name: name, about: about, must: 0.5,
		subject: on("takt", func(w io.Writer) func() {
			r := trace.NewRecorder("service-0", w)
			for host := 1; host < traceHosts; host++ {
				r.Receive("HELLO", fmt.Sprintf("service-%d=123456", host))
			}
			return func() { record(r) }
		}),
		peers: []contender{
			on("slog text", func(w io.Writer) func() {
				logger := slog.New(slog.NewTextHandler(w, nil))
				return func() { logger.Info("send ORDER to api") }
			}),
			on("slog JSON", func(w io.Writer) func() {
				logger := slog.New(slog.NewJSONHandler(w, nil))
				return func() { logger.Info("send ORDER to api") }
			}),
		},
	}
}

// scratchFile creates a file that lasts for one measurement.
func scratchFile(r *rig, name string) (*os.File, error) {
	dir, err := r.tempDir("trace")
	if err != nil {
		return nil, err
	}
	r.afterRow(func() { os.RemoveAll(dir) })
	file, err := os.Create(filepath.Join(dir, name))
	r.closeAfterRow(file)
	return file, err
}

// chatter is an execution in which every event sends or receives, and some messages overtake.
func chatter(events int) *trace.Execution {
	random := rand.New(rand.NewPCG(1, 2))
	b := trace.NewBuilder()
	for host := range traceHosts {
		b.AddHost(fmt.Sprint("n", host))
	}
	var flying []int
	for i := range events {
		if at := time.Duration(i) * time.Millisecond; len(flying) > random.IntN(8) {
			n := random.IntN(len(flying))
			b.Deliver(flying[n], at)
			flying = slices.Delete(flying, n, n+1)
		} else {
			from := random.IntN(traceHosts)
			flying = append(flying, b.Send(from, (from+1+random.IntN(traceHosts-1))%traceHosts, at, fmt.Sprint([]string{"PUT ", "GET ", "ACK "}[i%3], i)))
		}
	}
	return b.Execution()
}

func analyseRow(name string, events int) row {
	return row{name: name, about: fmt.Sprintf("takt trace on a log of %d events", events), subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) {
		binary, err := r.taktPath(ctx)
		if err != nil {
			return result{}, err
		}
		file, err := scratchFile(r, "chatter.log")
		if err != nil {
			return result{}, err
		}
		x := chatter(events)
		want := fmt.Appendf(nil, `"concurrent_pairs":%d,`, x.ConcurrentPairs())
		if err := x.WriteLog(file); err != nil {
			return result{}, err
		}
		var took []time.Duration
		for range 3 {
			start := time.Now()
			out, err := exec.CommandContext(ctx, binary, "trace", "--json", file.Name()).Output()
			if err != nil || !bytes.Contains(out, want) {
				return result{}, fmt.Errorf("no %s in %.200s: %v", want, out, err)
			}
			took = append(took, time.Since(start))
		}
		slices.Sort(took)
		return result{rate: float64(events) / took[1].Seconds(), p50: took[1], p99: took[2]}, nil
	}}}
}

// pageRow repeats an action, which is JavaScript. Without one it reloads the page.
func pageRow(name, about, action string) row {
	const controls = `
		const set = (id, value) => Object.assign(document.getElementById(id), {value}).dispatchEvent(new Event("input"));
		const press = (id, key) => document.getElementById(id).dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));`
	return row{name: name, about: about, subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) {
		program, err := exec.LookPath(browser.Programs[0])
		if err != nil {
			return result{}, notInstalled("chromium")
		}
		file, err := scratchFile(r, "chatter.html")
		if err != nil {
			return result{}, err
		}
		if err := (&draw.Diagram{Execution: chatter(100_000)}).HTML(file); err != nil {
			return result{}, err
		}
		tab, stop := browser.Start(ctx, program)
		defer stop()
		if err := chromedp.Do(tab, chromedp.EmulateViewport(1600, 900), chromedp.Navigate("file://"+file.Name())); err != nil {
			return result{}, err
		}
		step := chromedp.Evaluate[chromedp.Void]("{"+controls+action+"}", chromedp.EvalAwaitPromise)
		if action == "" {
			step = chromedp.Reload()
		}
		return r.drive(tab, 1, func(ctx context.Context, _ int) error {
			return chromedp.Do(ctx, step, chromedp.Evaluate[chromedp.Void](browser.Painted, chromedp.EvalAwaitPromise))
		})
	}}}
}
