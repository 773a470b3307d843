// Package twophase is two-phase commit with presumed abort.
//
// A [Client] asks each participant to prepare its branch of a transaction,
// proposes "commit" to the [Coordinator], and passes the decision on. The
// Coordinator keeps the first proposal that it gets for a transaction. It also
// lists every site's prepared branches, proposes "abort" for those that linger,
// and finishes them as decided. So the protocol does not block on a dead client,
// and a slow one cannot commit half of what recovery has rolled back.
//
// The hard part is to forget. A decision that is dropped too soon lets a late
// proposal decide again, so each transaction carries the era in which it began
// to commit, and only the current era and the one before are open to proposals.
// An abort is dropped when its era closes. A commit is dropped when its client
// reports every branch finished, or when its era is closed and its sites have
// since been seen to hold nothing from that era.
//
// Messages may be lost, repeated and reordered.
package twophase

import (
	"cmp"
	"fmt"
	"strings"
)

// Txn names a transaction.
type Txn struct {
	Era    uint64 // a recent [Ledger.Era]
	Client uint64 // differs between clients
	Serial uint64 // differs between one client's transactions
}

// Compare orders transactions by era, client and serial number.
func (t Txn) Compare(u Txn) int {
	return cmp.Or(cmp.Compare(t.Era, u.Era), cmp.Compare(t.Client, u.Client), cmp.Compare(t.Serial, u.Serial))
}

// Branch is one participant's share of a transaction.
type Branch struct {
	Txn   Txn
	Index int
}

// Compare orders branches by transaction and index.
func (b Branch) Compare(c Branch) int {
	return cmp.Or(b.Txn.Compare(c.Txn), cmp.Compare(b.Index, c.Index))
}

// Site is the lasting identity of a place where branches are prepared, such as
// a database. It does not depend on the address by which the place is reached.
type Site string

// Prefix begins the name of every branch that a cluster decides.
func Prefix(cluster uint64) string { return fmt.Sprintf("takt:%016x:", cluster) }

const branchFormat = "%d:%x:%d:%d"

// Name is what the branch is prepared under. It is printable, free of quotes,
// and shorter than PostgreSQL's limit of 200 bytes.
func (b Branch) Name(cluster uint64) string {
	return Prefix(cluster) + fmt.Sprintf(branchFormat, b.Txn.Era, b.Txn.Client, b.Txn.Serial, b.Index)
}

// ParseBranch undoes [Branch.Name]. It reports false for any name that the
// cluster's clients could not have made.
func ParseBranch(cluster uint64, name string) (Branch, bool) {
	var b Branch
	_, err := fmt.Sscanf(strings.TrimPrefix(name, Prefix(cluster)), branchFormat, &b.Txn.Era, &b.Txn.Client, &b.Txn.Serial, &b.Index)
	return b, err == nil && b.Name(cluster) == name
}

// Outcome is how a transaction ended.
type Outcome uint8

// The outcomes.
const (
	Unknown Outcome = iota
	Committed
	Aborted
)

func (o Outcome) String() string { return [...]string{"unknown", "committed", "aborted"}[o] }
