package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a program that runs until it is stopped, or until its parent dies.
type Process struct {
	command *exec.Cmd
	exited  chan struct{}
	// LogPath holds all of its output.
	LogPath string
}

// StartProcess appends the program's output to logPath.
func StartProcess(command *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	// Its own group keeps Ctrl-C from it, so that things stop in order.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	p, err := start(command)
	p.LogPath = logPath
	return p, err
}

// StartSession starts a program in a session of its own, which holds whatever it starts in turn.
func StartSession(command *exec.Cmd) (*Process, error) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	return start(command)
}

func start(command *exec.Cmd) (*Process, error) {
	p, started := &Process{command: command, exited: make(chan struct{})}, make(chan error)
	go func() {
		// The signal comes when the thread that started the child ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := command.Start()
		if started <- err; err == nil {
			_ = command.Wait()
		}
	}()
	return p, <-started
}

// PID is the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal without waiting.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill is kill -9. It returns when the process has gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// KillSession kills every process of the session that StartSession began.
func (p *Process) KillSession() {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if session, _ := unix.Getsid(pid); session == p.PID() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
}

// ExitCode is that of a process that has gone, as a shell or the kubelet would report it.
func (p *Process) ExitCode() int {
	if status, _ := p.command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.command.ProcessState.ExitCode()
}

// Exited is closed when the process has gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Log is the output so far.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.LogPath)
	return string(data)
}

// WaitUntil polls ready. If the process exits first or time runs out, the error has the end of its log.
func (p *Process) WaitUntil(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-p.exited:
		case <-ctx.Done():
		}
		log := p.Log()
		return fmt.Errorf("%s did not get ready: %w\n%s", p.command.Path, err, log[max(len(log)-3000, 0):])
	}
}

// Ports come from below the kernel's ephemeral range, where no outgoing connection
// can take one before its server binds it.
const firstPort, portCount = 20000, 12000

var nextPort = func() *atomic.Int64 {
	next := &atomic.Int64{}
	next.Store(rand.Int64N(portCount))
	return next
}()

// FreeAddress is a loopback address that nothing listens on.
func FreeAddress() string {
	for {
		address := "127.0.0.1:" + strconv.FormatInt(firstPort+nextPort.Add(1)%portCount, 10)
		// Dialling rather than listening: a child forked at that moment would inherit the listener for a while.
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return address
		}
		connection.Close()
	}
}

// Port is the port of an address.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
