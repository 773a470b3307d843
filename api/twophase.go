package api

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// Limits on two-phase commit.
const (
	MaxParticipants = 64
	MaxBranchBytes  = 200 // of the name of a branch, or the id of a site
)

// Client is the part of its branches' names that stands for the proposal's secret. Anyone
// may see those names, and only the client that made them can propose under them.
func (p *Proposal) Client() uint64 {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(nil, p.GetSecret()))
	return binary.BigEndian.Uint64(sum[:])
}

// ClusterSite is the id of a cluster as a site of others' transactions.
func ClusterSite(cluster uint64) string { return fmt.Sprintf("takt:%016x", cluster) }
