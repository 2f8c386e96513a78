// Package run starts other programs for the lab.
package run

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// Output runs a command to its end. Its error holds the end of what the command complained of.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		said := stdout.String() + stderr.String()
		line := strings.Join(cmd.Args, " ")
		return stdout.String(), fmt.Errorf("%s: %w\n%s", line[:min(len(line), 200)], err, said[max(len(said)-3000, 0):])
	}
	return stdout.String(), nil
}

// Command runs a program to its end.
func Command(ctx context.Context, name string, args ...string) error {
	return Input(ctx, "", name, args...)
}

// Input runs a program to its end, with text on its standard input.
func Input(ctx context.Context, input, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin = strings.NewReader(input)
	_, err := Output(cmd)
	return err
}

// Script runs a shell script, which stops at its first failure and finds args as $1 and so on.
func Script(ctx context.Context, script string, args ...string) error {
	return Input(ctx, script, "sh", append([]string{"-eus", "--"}, args...)...)
}

// Process is a program that runs in the background, and dies with the lab.
type Process struct {
	cmd *exec.Cmd
	// Done is closed when the program has ended.
	Done chan struct{}
}

// Start runs a command in the background, appending its output to a file.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	p := &Process{cmd: cmd, Done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The signal is sent when the thread that forked ends, so that thread has to stay.
		runtime.LockOSThread()
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // the log says why
		}
		close(p.Done)
	}()
	return p, <-started
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill ends the program at once, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.Done
}
