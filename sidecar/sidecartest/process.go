package sidecartest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Command says how to run a program.
type Command struct {
	Path string
	Args []string
	// Env is added to the parent's environment.
	Env []string
	// Dir is the working directory and the home. It also holds the log.
	Dir string
}

// command keeps the child away from the user's own files, settings and running sidecar.
func (c Command) command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...) //nolint:gosec // Running the caller's program is the job.
	cmd.Dir = c.Dir
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OUTRIGGER_") })
	cmd.Env = slices.Concat(inherited, []string{
		"HOME=" + c.Dir,
		"XDG_CONFIG_HOME=" + filepath.Join(c.Dir, ".config"),
		"XDG_CACHE_HOME=" + filepath.Join(c.Dir, ".cache"),
	}, c.Env)
	dieWithParent(cmd)
	return cmd
}

// run starts cmd, calls started, and waits. The kernel kills a child when the
// thread that started it ends, so that thread is kept from every other goroutine.
func run(cmd *exec.Cmd, started func(error)) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Start()
	started(err)
	if err != nil {
		return err
	}
	return cmd.Wait()
}

// Process is a child process. On Linux it dies with its parent.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	exitErr error
}

// Start runs the command in the background, and appends its output to the log in its directory.
func (c Command) Start() (*Process, error) {
	p := &Process{
		cmd:     c.command(context.Background()),
		logPath: filepath.Join(c.Dir, "output.log"),
		exited:  make(chan struct{}),
	}
	// A file, since copying from a pipe would take CPU from what is being measured.
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p.cmd.Stdout, p.cmd.Stderr = log, log

	started := make(chan error)
	go func() {
		p.exitErr = run(p.cmd, func(err error) { started <- err })
		close(p.exited)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end, and returns nil if its exit code was zero.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
		return p.exitErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Kill is kill -9. It returns once the process has ended, and may be called again.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended already.
	<-p.exited
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Stop sends SIGTERM and waits, as Wait does. If ctx ends first, it kills the process.
func (p *Process) Stop(ctx context.Context) error {
	defer p.Kill()
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Log returns the standard output and error of this process, after those of earlier ones in its directory.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Explain adds the end of the log to err.
func (p *Process) Explain(err error) error {
	const tail = 2000
	log := p.Log()
	return fmt.Errorf("%w\nthe log of %s ends:\n%s", err, filepath.Base(p.cmd.Path), log[max(0, len(log)-tail):])
}

// AwaitPort waits until address accepts a connection.
func (p *Process) AwaitPort(ctx context.Context, address string) error {
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return errors.Join(errors.New("the process ended before it was ready"), p.exitErr)
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s to open: %w", address, context.Cause(ctx))
		case <-time.After(5 * time.Millisecond):
		}
	}
}
