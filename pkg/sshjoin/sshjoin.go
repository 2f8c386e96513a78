// Package sshjoin adds a host to the cluster over SSH. The SSH key stays with the caller: the coordinator only issues a
// join token, and the host gets the same script as a cloud machine.
//
// It runs OpenSSH's client, so keys, agents, jump hosts and known_hosts behave as the operator has set them up.
package sshjoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
	"drover.dev/drover/pkg/client"
)

// Joiner adds hosts, several at once if need be.
type Joiner struct {
	Client *client.Client
	SSH    SSH
	// Spec is what each machine becomes.
	Spec api.JoinTokenSpec
	// SkipChecks names the preflight checks to overrule.
	SkipChecks []string
	// Progress, if set, hears of each stage. The lines are the host's own words.
	Progress func(host, stage string)

	// loggingIn keeps two hosts from asking their questions at once.
	loggingIn sync.Mutex
}

// Join returns once the host has enrolled. Joining a host again gives the machine that it is already.
func (j *Joiner) Join(ctx context.Context, host string) (api.Machine, error) {
	spec := j.Spec
	spec.Default()
	if err := errors.Join(spec.Validate(), j.SSH.check(host)); err != nil {
		return api.Machine{}, err
	}
	tell := func(stage string) {
		if j.Progress != nil {
			j.Progress(host, stage)
		}
	}
	j.loggingIn.Lock()
	tell("logging in")
	shell, err := j.SSH.open(ctx, host)
	j.loggingIn.Unlock()
	if err != nil {
		return api.Machine{}, err
	}
	invitation, err := j.Client.CreateJoinToken(ctx, spec)
	if err != nil {
		_ = shell.close()
		return api.Machine{}, err
	}
	defer j.revoke(ctx, invitation.ID)
	var name string
	err = shell.run(bootscript.Attended(invitation, j.SkipChecks), func(line string) {
		if enrolled, found := strings.CutPrefix(line, bootscript.Enrolled); found {
			name = enrolled
		}
		tell(line)
	})
	if err != nil {
		return api.Machine{}, cmp.Or(ctx.Err(), err)
	}
	return j.Client.Machine(ctx, api.MachineName(name))
}

func (j *Joiner) revoke(ctx context.Context, id api.JoinTokenID) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_, _ = j.Client.RevokeJoinToken(ctx, id) // it expires anyway
}

// AwaitReady waits until a machine that has joined is Ready, and hands each look at it to seen, which may be nil. When
// ctx runs out, the error says how far the machine came.
func AwaitReady(ctx context.Context, c *client.Client, m api.Machine, seen func(api.Machine)) (api.Machine, error) {
	err := c.Watch(ctx, func() (bool, error) {
		latest, err := c.Machine(ctx, m.Name)
		if err != nil {
			return false, err
		}
		if m = latest; seen != nil {
			seen(m)
		}
		if m.Phase.Leaving() || m.Phase.Gone() {
			return true, fmt.Errorf("machine %s is %s", m.Name, m.Phase)
		}
		return m.Phase == api.Ready && m.Live.NodeReady, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("machine %s is not Ready yet, and its agent carries on: %s", m.Name, cmp.Or(m.Live.Error, m.Live.Activity, "see `drover-agent doctor` there"))
	}
	return m, err
}
