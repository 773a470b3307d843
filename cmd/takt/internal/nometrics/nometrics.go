// Package nometrics spares the takt program the registration of etcd's metrics, each of
// which costs a goroutine. Nothing reads them: a server has its own registry.
//
// Go initialises packages in the order of their import paths, as far as their imports
// allow, so this one comes before etcd's. Only speed depends on that.
package nometrics

import "github.com/prometheus/client_golang/prometheus"

func init() { prometheus.DefaultRegisterer = nowhere{} }

type nowhere struct{}

func (nowhere) Register(prometheus.Collector) error  { return nil }
func (nowhere) MustRegister(...prometheus.Collector) {}
func (nowhere) Unregister(prometheus.Collector) bool { return true }
