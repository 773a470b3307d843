// Package trace records what processes do, with vector clocks, and works out
// afterwards what could have caused what.
//
//   - A [Recorder] writes one process's log. It stamps [log/slog] records, and
//     packages tracehttp and tracegrpc carry its clock between processes.
//   - [Read] merges such logs, or those of ShiViz and GoVector, into executions.
//   - A [Builder] makes an execution from a run that one observer saw whole,
//     such as a simulation.
//   - An [Execution] answers questions about causality, and package draw makes
//     pictures of it.
package trace
