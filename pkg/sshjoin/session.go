package sshjoin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"drover.dev/drover/pkg/bootscript"
)

// The host prints these lines as it goes for a root shell.
const (
	wantsPassword = "drover: password"
	isRoot        = "drover: root"
)

// becomeRoot ends in a root shell that reads its script from standard input, so that no secret is in a process list.
// It is one line in single quotes, which every login shell reads alike.
var becomeRoot = "sh -c " + bootscript.Quote(`shell="echo; echo `+isRoot+`; exec sh -s"; [ "$(id -u)" = 0 ] && exec sh -c "$shell" 2>&1; `+
	`exec sudo -S -p "`+wantsPassword+`" sh -c "$shell" 2>&1`)

// session is a root shell on a host.
type session struct {
	cmd  *exec.Cmd
	in   io.WriteCloser
	out  *bufio.Scanner
	said bytes.Buffer
}

// linesOrPrompt also ends a line at sudo's prompt, after which no newline comes.
func linesOrPrompt(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	if advance == 0 && bytes.HasSuffix(data, []byte(wantsPassword)) {
		return len(data), []byte(wantsPassword), nil
	}
	return advance, line, err
}

func (s SSH) open(ctx context.Context, host string) (*session, error) {
	shell := &session{}
	scratch, err := os.MkdirTemp("", "drover-ssh")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if shell.cmd, err = s.command(ctx, scratch, host, becomeRoot); err != nil {
		return nil, err
	}
	in, inErr := shell.cmd.StdinPipe()
	out, outErr := shell.cmd.StdoutPipe()
	shell.cmd.Stderr = &shell.said
	if err := errors.Join(inErr, outErr, shell.cmd.Start()); err != nil {
		return nil, err
	}
	shell.in, shell.out = in, bufio.NewScanner(out)
	shell.out.Split(linesOrPrompt)
	var heard strings.Builder
	for asked := false; shell.out.Scan(); {
		switch line := shell.out.Text(); line {
		case isRoot:
			return shell, nil
		case wantsPassword:
			if err := s.answerSudo(host, in, asked); err != nil {
				_ = shell.close()
				return nil, err
			}
			asked = true
		default:
			heard.WriteString(line + "\n")
		}
	}
	err = shell.close()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, loginError(shell.said.String()+heard.String(), err)
}

func (s SSH) answerSudo(host string, to io.Writer, again bool) error {
	if again {
		return errors.New("sudo refused the password")
	}
	if s.SudoPassword == nil {
		return errors.New("sudo wants a password: run this on a terminal, or log in as a user who needs none")
	}
	password, err := s.SudoPassword(host)
	if err == nil {
		_, err = io.WriteString(to, password+"\n")
	}
	return err
}

func (s *session) close() error {
	_ = s.in.Close() // ssh may have ended already
	return s.cmd.Wait()
}

// run runs a script to its end and closes the session.
func (s *session) run(script string, line func(string)) error {
	// In braces, so that a script that was cut off does not run, and its commands cannot read the rest of it.
	_, _ = io.WriteString(s.in, "{\n"+script+"\n} </dev/null\n") // a lost connection shows below
	_ = s.in.Close()
	var reasons []string
	for s.out.Scan() {
		if reason, failed := strings.CutPrefix(s.out.Text(), bootscript.Failure); failed {
			reasons = append(reasons, strings.TrimPrefix(reason, "drover-agent: "))
		} else if s.out.Text() != "" {
			line(s.out.Text())
		}
	}
	err := s.cmd.Wait()
	switch {
	case err == nil:
		return nil
	case len(reasons) > 0:
		return errors.New(strings.Join(reasons, "\n"))
	}
	return fmt.Errorf("the join was cut off, and is safe to run again: %w: %s", err, strings.TrimSpace(s.said.String()))
}
