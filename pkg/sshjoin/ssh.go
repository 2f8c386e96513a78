package sshjoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// SSH says how to log in. What is left empty comes from ~/.ssh/config and ssh-agent, as it would for ssh.
type SSH struct {
	User    string
	Port    uint16
	KeyFile string
	// Jump is a jump host, written as for ssh -J.
	Jump string
	// AcceptNewHostKey trusts a host that known_hosts does not list. A key that has changed is always refused.
	AcceptNewHostKey bool
	// SudoPassword is asked if sudo wants one.
	SudoPassword func(host string) (string, error)
}

func (s SSH) check(host string) error {
	for _, word := range []string{host, s.User, s.Jump} {
		if strings.HasPrefix(word, "-") || strings.ContainsFunc(word, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`$;&|<>()\\", r) }) {
			return fmt.Errorf("%q is not a host or user name", word)
		}
	}
	if host == "" {
		return errors.New("the host is empty: give its name or address")
	}
	if _, err := os.Stat(s.KeyFile); s.KeyFile != "" && err != nil {
		return fmt.Errorf("the SSH key: %w", err)
	}
	return nil
}

func configPath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", "").Replace(path) + `"`
}

// config is a file and not options, because only a file reaches the connection to a jump host. The first value wins.
func (s SSH) config(home string) string {
	checking := "ask"
	if s.AcceptNewHostKey {
		checking = "accept-new"
	}
	lines := []string{
		"StrictHostKeyChecking " + checking, "NoHostAuthenticationForLocalhost no",
		"ForwardAgent no", "ForwardX11 no", "ClearAllForwardings yes", "RequestTTY no", "RemoteCommand none",
	}
	if s.KeyFile != "" {
		lines = append(lines, "IdentityFile "+configPath(strings.ReplaceAll(s.KeyFile, "%", "%%")))
	}
	lines = append(lines,
		"Include "+configPath(filepath.Join(home, ".ssh/config")), "Include /etc/ssh/ssh_config",
		"UserKnownHostsFile "+configPath(strings.ReplaceAll(filepath.Join(home, ".ssh/known_hosts"), "%", "%%")),
		"ConnectTimeout 15", "ServerAliveInterval 15")
	return strings.Join(lines, "\n") + "\n"
}

// command returns OpenSSH's client, set to run one command on the host. It asks its questions on the terminal.
func (s SSH) command(ctx context.Context, scratch, host, remote string) (*exec.Cmd, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(scratch, "config")
	if err := errors.Join(os.MkdirAll(filepath.Join(home, ".ssh"), 0o700), os.WriteFile(config, []byte(s.config(home)), 0o600)); err != nil {
		return nil, err
	}
	args := []string{"-F", config}
	if s.User != "" {
		args = append(args, "-l", s.User)
	}
	if s.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(s.Port)))
	}
	if s.Jump != "" {
		args = append(args, "-J", s.Jump)
	}
	cmd := exec.CommandContext(ctx, "ssh", append(args, "--", host, remote)...)
	if cmd.WaitDelay = time.Second; cmd.Err != nil {
		return nil, fmt.Errorf("install OpenSSH's client: %w", cmd.Err)
	}
	return cmd, nil
}

// loginError adds the remedy to what ssh said, which is all that it tells of the cause.
func loginError(said string, err error) error {
	said = cmp.Or(strings.TrimSpace(said), fmt.Sprint(err))
	switch {
	case strings.Contains(said, "HOST IDENTIFICATION HAS CHANGED"):
		return errors.New("its host key is not the one in known_hosts: if the host was reinstalled, remove the old key with `ssh-keygen -R`")
	case strings.Contains(said, "Host key verification failed"):
		return errors.New("its host key is not in known_hosts: confirm it on a terminal, or pass --accept-new-host-key")
	case strings.Contains(said, "Permission denied"):
		return fmt.Errorf("check --ssh-username and --ssh-key, or add the key to ssh-agent: %s", said)
	}
	return fmt.Errorf("cannot log in as root or through sudo: %s", said)
}
