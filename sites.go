package takt

import (
	"time"

	"github.com/takt/takt/api"
)

// SiteStatus describes a database, or another cluster, in which the coordinator
// finishes the transactions that clients abandon.
type SiteStatus struct {
	Name    string `json:"name"`
	Problem string `json:"problem,omitempty"` // why the last look at it failed
	// InDoubt is up to 1,000 of the branches that were prepared when it was last seen.
	InDoubt []InDoubt `json:"in_doubt"`
}

// InDoubt is a prepared branch of a transaction.
type InDoubt struct {
	Name     string        `json:"name"`               // in PostgreSQL, its gid
	Decision string        `json:"decision,omitempty"` // "commit" or "abort", once there is one
	Age      time.Duration `json:"age_ns"`             // since the coordinator first saw it
}

func sitesOf(sites []*api.SiteInfo) []SiteStatus {
	statuses := []SiteStatus{}
	for _, site := range sites {
		status := SiteStatus{Name: site.Name, Problem: site.Problem, InDoubt: []InDoubt{}}
		for _, b := range site.InDoubt {
			status.InDoubt = append(status.InDoubt, InDoubt{b.Name, b.Decision, b.Age.AsDuration()})
		}
		statuses = append(statuses, status)
	}
	return statuses
}
