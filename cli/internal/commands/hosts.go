package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/sshjoin"
)

// hostsAtOnce stays under the ten logins that an sshd, such as a jump host's, lets begin together.
const hostsAtOnce = 8

func addMachinesCommand() *cobra.Command {
	var hosts []string
	var timeout time.Duration
	var joiner sshjoin.Joiner
	cmd := &cobra.Command{
		Use: "add --host HOST", Short: "Join your own servers over SSH", Args: cobra.NoArgs,
		Long: "Join your own servers over SSH, and follow them until they are Ready.\n\n" +
			"What is not given comes from ~/.ssh/config and ssh-agent. The user is root or has sudo. Running it again is safe.",
		Example: "  drover machines add --host 203.0.113.7 --ssh-username admin --ssh-key ~/.ssh/id_ed25519 --region berlin --zone rack-1",
	}
	spec := addJoinFlags(cmd)
	cmd.RunE = online(func(ctx context.Context, c *call) (err error) {
		if joiner.Spec, err = spec(); err != nil {
			return err
		}
		slices.Sort(hosts)
		if hosts = slices.Compact(hosts); joiner.Spec.Name != "" && len(hosts) > 1 {
			return errors.New("--name names one machine: give one --host, or leave it out to use each host's own name")
		}
		if term.IsTerminal(int(os.Stdin.Fd())) {
			joiner.SSH.SudoPassword = func(host string) (string, error) { return c.askSecret(ctx, "Password for sudo on "+host) }
		}
		joiner.Client = c.Client
		return addMachines(ctx, c, &joiner, hosts, timeout)
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&hosts, "host", nil, "a host's address, or its name in ~/.ssh/config; repeat it for several")
	flags.StringVar(&joiner.SSH.User, "ssh-username", "", "the user to log in as")
	flags.StringVar(&joiner.SSH.KeyFile, "ssh-key", "", "the private key's `file`")
	flags.Uint16Var(&joiner.SSH.Port, "ssh-port", 0, "the SSH `port` (default 22)")
	flags.StringVar(&joiner.SSH.Jump, "ssh-jump", "", "a jump host, as `[user@]host[:port]`")
	flags.BoolVar(&joiner.SSH.AcceptNewHostKey, "accept-new-host-key", false, "trust a host key that known_hosts does not list yet")
	flags.StringSliceVar(&joiner.SkipChecks, "skip-check", nil, "checks to overrule: os, cgroups, swap, ports, clock or addresses")
	flags.DurationVar(&timeout, "timeout", 30*time.Minute, "how long to wait for Ready")
	addNoWaitFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("host"))
	return cmd
}

func addMachines(ctx context.Context, c *call, joiner *sshjoin.Joiner, hosts []string, timeout time.Duration) error {
	var telling sync.Mutex
	p := newProgress(c)
	joiner.Progress = func(host, stage string) {
		telling.Lock()
		defer telling.Unlock()
		c.say("%6.1fs  %s  %s", time.Since(p.start).Seconds(), host, stage)
	}
	add := func(host string) (api.Machine, error) {
		m, err := joiner.Join(ctx, host)
		if err != nil || c.flag("no-wait") {
			return m, err
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return sshjoin.AwaitReady(ctx, c.Client, m, func(m api.Machine) {
			telling.Lock()
			defer telling.Unlock()
			p.tell(m)
		})
	}
	machines, failures := make([]api.Machine, len(hosts)), make([]error, len(hosts))
	var adding errgroup.Group
	adding.SetLimit(hostsAtOnce)
	for i, host := range hosts {
		adding.Go(func() (err error) {
			if machines[i], err = add(host); err != nil {
				failures[i] = fmt.Errorf("%s: %w", host, err)
			}
			return nil
		})
	}
	_ = adding.Wait() // one host's failure stops no other
	machines = slices.DeleteFunc(machines, func(m api.Machine) bool { return m.Name == "" })
	return errors.Join(append(failures, c.result(machines, func(p *show.Page, machines []api.Machine) {
		for _, m := range machines {
			p.Line("Machine %s is %s", m.Name, m.Phase)
		}
	}))...)
}

// askSecret reads a line from the terminal without showing it.
func (c *call) askSecret(ctx context.Context, what string) (string, error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	c.cmd.PrintErrf("%s: ", what)
	defer c.cmd.PrintErrln()
	secrets := make(chan []byte, 1)
	go func() {
		secret, _ := term.ReadPassword(terminal) // no answer is an empty one
		secrets <- secret
	}()
	select {
	case secret := <-secrets:
		return string(secret), nil
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(terminal, before))
	}
}
