package journal

import (
	"slices"
	"time"

	"github.com/takt/takt/api"
)

// Restore returns the journal of a new incarnation of the service, and its head, from the
// records of a backup. Clients may hold locks that were granted after the backup, so the
// new one forgets every lease and grants nothing until the longest possible has expired:
// maxTTL, or what the backed-up servers allowed if that is more.
func Restore(backup []*api.Record, maxTTL time.Duration) ([]*api.Record, Head, error) {
	ledger := NewLedger()
	for _, record := range backup {
		if err := ledger.applyRecord(record); err != nil {
			return nil, Head{}, err
		}
	}
	w := newWriter(ledger.Takeover().GetEpoch(), ledger)
	wait := max(int64(maxTTL), ledger.Takeover().GetMaxTtlNs(), ledger.QuarantineNs())
	w.Append(&api.Entry{Kind: &api.Entry_QuarantineNs{QuarantineNs: wait}})
	for _, e := range slices.Collect(ledger.Leases()) {
		if e.GetOpen() != nil {
			w.Append(&api.Entry{Lease: e.Lease, Kind: &api.Entry_End{End: &api.Nothing{}}})
		}
	}
	records := slices.Clone(backup)
	for len(w.pending) > 0 {
		record := w.seal().Record
		ledger.count(record)
		records = append(records, record)
	}
	return records, Head{w.Epoch, ledger.Number}, nil
}
