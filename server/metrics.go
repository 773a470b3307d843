package server

import (
	"net/http"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/coordinator"
)

// metricsHandler has a registry of its own, since a program may run several servers.
func (s *Server) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector{s},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	serve := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if why := denied(callerOf(r.Context()).May(auth.ReadOnly, allNames)); why != nil { // labels name every store
			refuse(w, http.StatusForbidden, connect.CodePermissionDenied, why.Message)
			return
		}
		serve.ServeHTTP(w, r)
	})
}

type collector struct{ *Server }

// Describe names no metric, since which there are depends on the server's role.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect asks no other server, so it works without a quorum. Only the
// coordinator reports the tables, so that a sum over the servers is the cluster's.
// No label holds a lock's name: there may be millions.
func (s collector) Collect(out chan<- prometheus.Metric) {
	var status *api.StatusReply
	var stores *api.StoresReply
	var epoch uint64
	var clients int
	s.node.host.Do(func(coordinator.Env) {
		status, stores = s.node.machine.Survey()
		epoch, clients = s.node.machine.Coordinator().GetEpoch(), len(s.node.clients)
	})
	m := metrics{out: out}
	m.gauge("epoch", "The latest epoch that this server knows of. It rises at each takeover.", float64(epoch))
	m.gauge("clients", "Streams and calls that this server is serving.", float64(clients))
	if now, ok := s.clocks.cluster.Read(); ok && !now.Stale() {
		bound := now.Latest().Sub(now.Earliest()) / 2
		m.gauge("clock_offset_seconds", "How far this machine's clock is ahead of the cluster's.", time.Since(now.Earliest().Add(bound)).Seconds())
		m.gauge("clock_bound_seconds", "How far that figure may be out.", bound.Seconds())
	}
	coordinating := 0.0
	if status != nil {
		coordinating = 1
		m.usage(status.Usage)
		m.stores(stores)
		for _, site := range status.Sites {
			m.site(site)
		}
	}
	m.gauge("coordinator", "1 if this server believes that it is the coordinator.", coordinating)
}

type metrics struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (m metrics) usage(u *api.Usage) {
	m.gauge("leases", "Leases that are alive.", float64(u.Leases))
	m.gauge("leases_unreported", "Leases that have yet to report after a failover.", float64(u.Unreported))
	m.gauge("lock_holders", "Locks, leaderships and group memberships that are held.", float64(u.Holders))
	m.gauge("lock_waiters", "Requests that wait for one.", float64(u.Waiters))
	m.counter("lock_grants_total", "Requests granted.", u.Grants)
	m.counter("lease_expiries_total", "Leases that ran out without being closed.", u.Activity.Expiries)
	m.counter("lock_evictions_total", "Holders that were told to let go.", u.Activity.Evictions)
	m.counter("lock_deadlocks_total", "Lock requests refused to break a deadlock.", u.Activity.Deadlocks)
	m.histogram("lock_wait_seconds", "From a request's arrival to its grant.", u.Activity.LockWait)
	m.histogram("journal_write_seconds", "From sending a journal record to its being durable.", u.Activity.JournalWrite)
}

func (m metrics) stores(all *api.StoresReply) {
	m.gauge("store_capacity_bytes", "The most that all stores may hold together.", float64(all.Capacity))
	for _, store := range all.Stores {
		m.labels = prometheus.Labels{"store": store.Name}
		m.gauge("store_keys", "Keys in a store.", float64(store.Keys))
		m.gauge("store_bytes", "What a store counts against the capacity.", float64(store.Bytes))
		m.counter("store_commits_total", "Attempts that used a store and committed.", store.Commits)
		m.counter("store_aborts_total", "Attempts that used a store and aborted.", store.Aborts)
	}
}

func (m metrics) site(site *api.SiteInfo) {
	up, oldest := 0.0, 0.0
	if site.Id != "" && site.Problem == "" {
		up = 1
	}
	for _, branch := range site.InDoubt {
		oldest = max(oldest, branch.Age.AsDuration().Seconds())
	}
	m.labels = prometheus.Labels{"site": site.Name}
	m.gauge("site_up", "1 if the last look at a database or other cluster succeeded.", up)
	m.gauge("site_in_doubt", "Branches that are prepared there and not finished, up to 1,000.", float64(len(site.InDoubt)))
	m.gauge("site_in_doubt_oldest_seconds", "How long the oldest of them has been known.", oldest)
}

func (m metrics) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("takt_"+name, help, nil, m.labels)
}

func (m metrics) gauge(name, help string, value float64) {
	m.out <- prometheus.MustNewConstMetric(m.describe(name, help), prometheus.GaugeValue, value)
}

func (m metrics) counter(name, help string, value uint64) {
	m.out <- prometheus.MustNewConstMetric(m.describe(name, help), prometheus.CounterValue, float64(value))
}

func (m metrics) histogram(name, help string, l *api.Latency) {
	const bounded = 24 // buckets, up to 9 minutes
	buckets, count := map[float64]uint64{}, uint64(0)
	for i := range max(bounded, len(l.Counts)) {
		if i < len(l.Counts) {
			count += l.Counts[i]
		}
		if i < bounded {
			buckets[api.LatencyBound(i).Seconds()] = count
		}
	}
	m.out <- prometheus.MustNewConstHistogram(m.describe(name, help), count, l.SumSeconds, buckets)
}
