package takt

import (
	"strings"

	"github.com/takt/takt/internal/transact"
)

type (
	// Participant is something other than this cluster's stores that can take part in a
	// transaction. Package adapter/postgres has one. To write another, implement this
	// and server.Site.
	Participant = transact.Participant
	// Branch is one participant's share of a transaction.
	Branch = transact.Branch
	// Site says where a Branch is.
	Site = transact.Site
)

// Enlist returns p's branch of the transaction, which it begins on first use. The branch
// follows [Tx.Nest], and commits if and only if the rest does. Adapters call this.
func (tx *Tx) Enlist(p Participant) (Branch, error) { return tx.inner().Enlist(p) }

// Cluster is the same transaction in the default store of other's cluster. It stays
// strictly serializable. Unless it uses nothing else, the servers of the cluster that
// runs it must have been given the other (takt serve --other-cluster).
func (tx *Tx) Cluster(other *Client) *Tx {
	return (*Tx)(tx.inner().Cluster(other.txns, "the cluster at "+strings.Join(other.session.Servers, ",")))
}
