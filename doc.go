// Package takt is the client of the takt service: distributed locks, leaders and
// transactions. Start with [Connect].
package takt
