package servetest

import "syscall"

// withParent ends the server even if a test panics.
var withParent = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
