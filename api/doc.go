// Package api is the service's wire and storage format, generated from the .proto
// files beside it, with the limits and checks that both ends share. Go programs
// use package takt instead.
package api

//go:generate ../tools/run buf generate
