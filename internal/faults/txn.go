//go:build linux

package main

import "context"

func (r *rig) audit(context.Context) error { return nil }
