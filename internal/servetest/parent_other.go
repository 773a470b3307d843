//go:build !linux

package servetest

import "syscall"

var withParent *syscall.SysProcAttr
