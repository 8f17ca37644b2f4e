// Package testproc runs the real programs that tests need, on loopback.
package testproc

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/onsi/ginkgo/v2"
	"github.com/prometheus/procfs"
)

// A Process is a running program whose output goes to a file.
type Process struct {
	command *exec.Cmd
	logFile string
	exited  chan struct{}
}

// Start runs a program, with its log in dir and env added to its environment.
func Start(dir string, env []string, program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	p := &Process{command: exec.Command(program, args...), logFile: log.Name(), exited: make(chan struct{})}
	p.command.Dir, p.command.Env = dir, append(os.Environ(), env...)
	p.command.Stdout, p.command.Stderr = log, log
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // ExitCode has the result
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal signals the process, if it still runs.
func (p *Process) Signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

// Terminate asks the process to shut down.
func (p *Process) Terminate() { p.Signal(syscall.SIGTERM) }

// Kill ends the process at once, and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.command.ProcessState.ExitCode()
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// PeakMemory returns the most bytes that the process has had resident. It needs Linux.
func (p *Process) PeakMemory() (uint64, error) {
	process, err := procfs.NewProc(p.PID())
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return status.VmHWM, err
}

// FreePort returns a free port. It is below the range that the kernel hands to
// clients, so none can take it while its server starts or restarts.
func FreePort() int {
	for {
		port := 12000 + rand.IntN(20000)
		if listener, err := net.Listen("tcp", Address(port)); err == nil && listener.Close() == nil && claim(port) {
			return port
		}
	}
}

// claim keeps FreePort, in every process, from returning a port again while its
// server is starting or stopped. It holds the UDP port of that number until exit.
func claim(port int) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	if err != nil {
		panic(err)
	}
	syscall.CloseOnExec(socket)
	if syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) != nil {
		_ = syscall.Close(socket)
		return false
	}
	return true
}

// Address returns the loopback address with a port.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Require skips the current spec, loudly, if a program is missing. In CI it fails it.
func Require(programs ...string) {
	ginkgo.GinkgoHelper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			message := program + " is not on the PATH: run make test, with micromamba or conda installed"
			if os.Getenv("CI") != "" {
				ginkgo.Fail(message)
			}
			fmt.Fprintln(os.Stderr, "\nSKIPPED:", message)
			ginkgo.Skip(message)
		}
	}
}
