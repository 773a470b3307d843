package journal

import (
	"slices"
	"time"

	"github.com/takt/takt/api"
)

// Restore returns the journal of a new incarnation of the service, from the
// records of a backup. Clients may hold locks that were granted after the backup, so the
// new one forgets every lease and grants nothing until the longest possible has expired:
// maxTTL, or what the backed-up servers allowed if that is more. That wait is returned too.
func Restore(backup []*api.Record, maxTTL time.Duration) ([]*api.Record, time.Duration, error) {
	ledger := newLedger()
	for _, record := range backup {
		if err := ledger.applyRecord(record); err != nil {
			return nil, 0, err
		}
	}
	w := newWriter(ledger.Takeover().GetEpoch(), ledger)
	wait := max(int64(maxTTL), ledger.Takeover().GetMaxTtlNs(), ledger.QuarantineNs())
	w.Append(&api.Entry{Kind: &api.Entry_QuarantineNs{QuarantineNs: wait}})
	// With no identity it takes a new one, and leaves the old one's prepared branches alone.
	w.Append(&api.Entry{Kind: &api.Entry_Era{Era: &api.Era{}}})
	for _, d := range slices.Collect(ledger.Decisions()) {
		w.Append(&api.Entry{Kind: &api.Entry_Forget{Forget: d.Txn}})
	}
	for _, e := range slices.Collect(ledger.Leases()) {
		if e.GetOpen() != nil {
			w.Append(&api.Entry{Lease: e.Lease, Kind: &api.Entry_End{End: &api.Nothing{}}})
		}
	}
	records := make([]*api.Record, len(backup))
	for i, record := range backup {
		records[i] = withoutAddresses(record)
	}
	for len(w.pending) > 0 {
		record := w.seal().Record
		ledger.count(record)
		records = append(records, record)
	}
	return records, time.Duration(wait), nil
}

// withoutAddresses keeps a restored server from passing calls on to the cluster that was
// backed up, as it would until its own has a coordinator.
func withoutAddresses(record *api.Record) *api.Record {
	entries := slices.Clone(record.Entries)
	for i, e := range entries {
		if t := e.GetTakeover(); t != nil {
			entries[i] = &api.Entry{Kind: &api.Entry_Takeover{Takeover: &api.Takeover{Epoch: t.Epoch, MaxTtlNs: t.MaxTtlNs}}}
		}
	}
	return &api.Record{Format: record.Format, Number: record.Number, Entries: entries}
}
