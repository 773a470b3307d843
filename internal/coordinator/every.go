package coordinator

import (
	"slices"
	"time"

	"github.com/takt/takt/api"
)

// period is the span, in wall-clock microseconds, of the period that r would run in now.
func (t *term) period(r *request) (start, end int64) {
	length, now := r.stake.EveryNs/int64(time.Microsecond), t.config.Wall()
	start = now - now%length
	return start, start + length
}

// alreadyRan refuses a periodic request whose period has had its run.
func (t *term) alreadyRan(r *request) *api.Failure {
	if r.stake.EveryNs == 0 {
		return nil
	}
	start, _ := t.period(r)
	for _, name := range r.stake.Names {
		// A run that was recorded for r itself is a grant that a failover swallowed.
		e := t.log.Ledger.Run(name)
		if e != nil && e.GetRun().AtUnixUs >= start && (e.Lease != r.lease.Id || e.Request != r.id) {
			at := time.UnixMicro(e.GetRun().AtUnixUs).UTC().Format(time.RFC3339)
			return api.Fail(api.Reason_REASON_ALREADY_RAN, "a run of %q began in this period, at %s", name, at)
		}
	}
	return nil
}

// recordRun journals the grant of a periodic request, and sends its rivals home.
func (t *term) recordRun(r *request) {
	if r.stake.EveryNs == 0 {
		return
	}
	_, end := t.period(r)
	for _, key := range r.Keys {
		run := &api.Run{Name: key.Name, AtUnixUs: r.since, UntilUnixUs: end}
		r.due = t.log.Append(&api.Entry{Lease: r.lease.Id, Request: r.id, Kind: &api.Entry_Run{Run: run}})
		for _, waiter := range slices.Collect(t.table.Waiters(key)) {
			if why := t.alreadyRan(waiter.Owner); why != nil {
				t.refuse(waiter.Owner, why)
			}
		}
	}
}

// forgetOldRuns bounds the ledger. It keeps a run for an hour past its period, in case
// a successor's wall clock is behind.
func (t *term) forgetOldRuns() {
	for _, e := range slices.Collect(t.log.Ledger.Runs()) {
		if run := e.GetRun(); run.UntilUnixUs+time.Hour.Microseconds() < t.config.Wall() {
			t.log.Append(&api.Entry{Kind: &api.Entry_Run{Run: &api.Run{Name: run.Name}}})
		}
	}
	t.after(time.Minute, t.forgetOldRuns)
}
