package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

func printList(out io.Writer, suites []suite) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, s := range suites {
		for _, r := range s.rows {
			fmt.Fprintf(w, "%s\t%s\t%s\n", s.name, r.name, r.about)
		}
	}
	w.Flush()
}

// table is the form in which a suite is printed.
type table struct {
	header []string
	cells  func(row, map[cell]result) []string
}

var rateTable = &table{
	[]string{"workload", "takt", "p50", "p99", "best peer", "p50", "p99", "ratio", "must", "aim", "verdict", "others"}, row.cells,
}

func printReport(out io.Writer, t timing, suites []suite, results map[cell]result, absent []notInstalled) {
	fmt.Fprintf(out, "%d cores, %s/%s, %s. Operations a second over %v, after %v of warm-up.\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), t.duration, t.warmup)
	for _, missing := range absent {
		fmt.Fprintf(out, "Left out: %v.\n", missing)
	}
	for _, s := range suites {
		table := cmp.Or(s.table, rateTable)
		fmt.Fprintf(out, "\n### %s\n\n", s.name)
		w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
		line := func(cells []string) { fmt.Fprintf(w, "| %s\t|\n", strings.Join(cells, "\t| ")) }
		line(table.header)
		line(slices.Repeat([]string{"-"}, len(table.header)))
		for _, r := range s.rows {
			line(table.cells(r, results))
		}
		w.Flush()
		if s.note != "" {
			fmt.Fprintf(out, "\n%s\n", s.note)
		}
	}
}

// cells is a row's line of the table. What was not measured is blank.
func (r row) cells(results map[cell]result) []string {
	var best string
	for _, c := range r.peers {
		if results[cell{r.name, c.system}].rate > results[cell{r.name, best}].rate {
			best = c.system
		}
	}
	var others []string
	for _, c := range slices.Concat(r.peers, r.others) {
		if res, ok := results[cell{r.name, c.system}]; ok && c.system != best {
			others = append(others, c.system+" "+formatRate(res.rate))
		}
	}
	subject, peer := results[cell{r.name, r.subject.system}], results[cell{r.name, best}]
	var ratio float64
	if peer.rate > 0 {
		ratio = subject.rate / peer.rate
	}
	return []string{
		r.name,
		formatRate(subject.rate), formatLatency(subject.p50), formatLatency(subject.p99),
		strings.TrimSpace(best + " " + formatRate(peer.rate)), formatLatency(peer.p50), formatLatency(peer.p99),
		formatRatio(ratio), formatRatio(r.must), formatRatio(r.aim), r.verdict(ratio),
		strings.Join(others, "; "),
	}
}

func (r row) verdict(ratio float64) string {
	switch {
	case ratio == 0 || r.must == 0:
		return ""
	case ratio < r.must:
		return "MISSED"
	case r.aim > 0 && ratio >= r.aim:
		return "aim met"
	}
	return "met"
}

// formatFigure keeps three digits, which is more than two runs agree on.
func formatFigure(x float64, unit string) string {
	if x == 0 {
		return ""
	}
	decimals := 2 - int(math.Floor(math.Log10(x)))
	if decimals < 0 {
		step := math.Pow10(-decimals)
		return humanize.Comma(int64(math.Round(x/step)*step)) + unit
	}
	scale := math.Pow10(decimals)
	return humanize.Commaf(math.Round(x*scale)/scale) + unit
}

func formatRate(rate float64) string   { return formatFigure(rate, "") }
func formatRatio(ratio float64) string { return formatFigure(ratio, "x") }

func formatLatency(d time.Duration) string {
	if d < time.Millisecond {
		return formatFigure(d.Seconds()*1e6, " µs")
	}
	return formatFigure(d.Seconds()*1e3, " ms")
}
