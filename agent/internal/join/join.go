// Package join enrols a host and starts its agent. Running it again is safe, also after an interruption.
package join

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"drover.dev/drover/agent/internal/preflight"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/transport"
	"drover.dev/drover/pkg/wake"
)

// patience is how long a join waits for a coordinator that does not answer, and then for each stage.
const patience = 10 * time.Minute

// Options say whom to join.
type Options struct {
	Servers []string
	Pin     string
	Token   string
	Name    api.MachineName
	Skip    []preflight.Check
	// CheckOnly stops before anything is changed.
	CheckOnly bool
	NoWait    bool
	Progress  io.Writer
}

func (o Options) say(format string, args ...any) {
	_, _ = fmt.Fprintf(o.Progress, format+"\n", args...)
}

func (o Options) check() error {
	if len(o.Servers) == 0 || o.Pin == "" || o.Token == "" {
		return errors.New("--server, --ca-pin and a token are all needed: `drover tokens create` prints the whole command")
	}
	if _, err := transport.WithTLS(o.Servers, "", nil); err != nil {
		return err
	}
	for _, check := range o.Skip {
		if !slices.Contains(preflight.Skippable, check) {
			return fmt.Errorf("%q is not a check that can be skipped: use one of %v", check, preflight.Skippable)
		}
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return errors.New("this host does not run systemd: use Ubuntu or Debian on a server or virtual machine")
	}
	return nil
}

// Run enrols the host, unless it is a machine in good standing, and starts the agent.
func Run(ctx context.Context, dir state.Dir, o Options) error {
	if err := o.check(); err != nil {
		return err
	}
	was, err := standingOf(ctx, dir, o)
	if err == nil && was != member {
		err = enrol(ctx, dir, o, was)
	}
	if err != nil || o.CheckOnly {
		return err
	}
	identity, client, err := dir.Connect()
	if err != nil {
		return err
	}
	o.say("%s%s", bootscript.Enrolled, identity.Name)
	if err := units.Run(ctx, units.Agent, was != member); err != nil || o.NoWait {
		return err
	}
	return follow(ctx, client, dir, o)
}

// standing is what a host is to the cluster before a join.
type standing int

const (
	stranger standing = iota
	member
	// unconfirmed hosts have an identity that the coordinator could not be asked about, as when it has expired.
	unconfirmed
	// former hosts have the identity of a machine that was deleted, or that is another host.
	former
)

func standingOf(ctx context.Context, dir state.Dir, o Options) (standing, error) {
	identity, client, err := dir.Connect()
	switch {
	case errors.Is(err, state.ErrNotJoined):
		return stranger, nil
	case errors.Is(err, state.ErrOtherHost):
		return former, nil
	case err != nil:
		return stranger, err
	}
	defer client.Close()
	_, err = client.Standing(ctx)
	if status := api.StatusOf(err); status == http.StatusGone || status == http.StatusForbidden {
		return former, nil
	}
	// The pin changes when the CA is rotated, and the addresses stay.
	sameServer := slices.ContainsFunc(o.Servers, func(server string) bool { return slices.Contains(identity.Servers, server) })
	switch {
	case certs.Pin(identity.CA) != o.Pin && !sameServer:
		return member, fmt.Errorf("this host is machine %s of another cluster: delete it there, or run `drover-agent uninstall --force`, before joining this one", identity.Name)
	case o.Name != "" && o.Name != identity.Name:
		return member, fmt.Errorf("this host is machine %s already: delete that one before joining as %s", identity.Name, o.Name)
	case err == nil:
		return member, nil
	}
	return unconfirmed, nil
}

func follow(ctx context.Context, client *agentapi.Client, dir state.Dir, o Options) error {
	var cursor agentapi.Cursor
	var told string
	for phase, since := api.Pending, time.Now(); phase.Starting(); {
		if time.Since(since) > patience {
			return fmt.Errorf("the machine is still %s after %s, and its agent carries on: see `drover-agent doctor`", phase, api.Duration(patience))
		}
		update, err := client.Poll(ctx, cursor)
		switch {
		case api.Permanent(err) || err != nil && !wake.Sleep(ctx, time.Second):
			return err
		case update.Desired != nil && update.Desired.Phase != phase:
			phase, since = update.Desired.Phase, time.Now()
			o.say("%s", phase)
		}
		if troubles, _, _ := state.TroublesFile.Load(dir); troubles != "" && troubles != told {
			told = troubles
			o.say("Trying again: %s", troubles)
		}
		cursor = update.Cursor
	}
	return nil
}
