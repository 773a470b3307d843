package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/takt/takt/internal/host"
)

// A runner keeps the command in a job object, which Windows kills when the wrapper
// dies. There is no watchdog, so a frozen wrapper stops nothing, and there is no TERM.
// The console sends Ctrl-C to the command by itself.
type runner struct{}

func (*runner) prepare() error       { return nil }
func (*runner) close(syscall.Signal) {}

func (*runner) run(config Config, path string, env []string, lease Lease, _ chan os.Signal) (Result, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return Result{}, fmt.Errorf("cannot create a job object: %w", err)
	}
	defer windows.CloseHandle(job)
	cmd := &exec.Cmd{
		Path: path, Args: config.Args, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED},
	}
	if err := cmd.Start(); err != nil {
		return Result{}, &StartError{config.Args[0], err}
	}
	if err := confineAndResume(job, cmd.Process.Pid); err != nil {
		return Result{}, &StartError{config.Args[0], errors.Join(err, cmd.Process.Kill())}
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState tells the outcome
		close(exited)
	}()
	revoked := awaitExitOrLoss(exited, lease, config.Grace)
	if config.LeaveBackground && !revoked {
		err = setLimits(job, 0)
	} else {
		err = terminate(job)
	}
	<-exited
	return Result{Code: cmd.ProcessState.ExitCode(), Revoked: revoked}, err
}

func awaitExitOrLoss(exited <-chan struct{}, lease Lease, grace time.Duration) (lost bool) {
	for host.Now() < lease.Deadline()-grace {
		select {
		case <-exited:
			return false
		case <-lease.Context().Done():
			return true
		case <-time.After(checkInterval):
		}
	}
	return true
}

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

func confineAndResume(job windows.Handle, pid int) error {
	if err := setLimits(job, windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return err
	}
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	process, err := windows.OpenProcess(access, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func setLimits(job windows.Handle, flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return err
}

// terminate kills the job's processes and waits until they are gone.
func terminate(job windows.Handle) error {
	if err := windows.TerminateJobObject(job, 1); err != nil {
		return err
	}
	for {
		var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
			_               [4]int64
			_               [2]uint32
			activeProcesses uint32
			_               uint32
		}
		err := windows.QueryInformationJobObject(job, windows.JobObjectBasicAccountingInformation,
			uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
		if err != nil || accounting.activeProcesses == 0 {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}
