// Package join enrols a host and starts its agent. Running it again is safe.
package join

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/version"
	"drover.dev/drover/pkg/wake"
)

// patience is how long a join waits for a coordinator that does not answer, and then for Ready.
const patience = 10 * time.Minute

var retryPause = wake.Backoff{First: 500 * time.Millisecond, Longest: 10 * time.Second}

// Options say whom to join.
type Options struct {
	Servers  []string
	Pin      string
	Token    string
	Name     api.MachineName
	NoWait   bool
	Progress io.Writer
}

// Run enrols the host, unless it has been, and starts the agent.
func Run(ctx context.Context, dir state.Dir, o Options) error {
	if len(o.Servers) == 0 || o.Pin == "" || o.Token == "" {
		return errors.New("--server, --ca-pin and a token are all needed: `drover tokens create` prints the whole command")
	}
	if os.Geteuid() != 0 {
		return errors.New("joining needs root: run it with sudo")
	}
	keys, err := dir.Keys()
	if err != nil {
		return err
	}
	identity, enrolled, err := state.IdentityFile.Load(dir)
	if err != nil {
		return err
	}
	if enrolled && certs.Pin(identity.CA) != o.Pin {
		return fmt.Errorf("this host is machine %s of another cluster: delete it there, and purge drover-agent, before joining this one", identity.Name)
	}
	if !enrolled {
		if identity, err = enrolPatiently(ctx, keys, o); err != nil {
			return err
		}
		if err := state.IdentityFile.Save(dir, identity); err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintf(o.Progress, "Enrolled as %s\n", identity.Name)
	if err := units.Run(ctx, units.Agent, false); err != nil || o.NoWait {
		return err
	}
	client, err := identity.Client(keys)
	if err != nil {
		return err
	}
	return follow(ctx, client, o.Progress)
}

func enrolPatiently(ctx context.Context, keys state.Keys, o Options) (state.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for failures := 1; ; failures++ {
		identity, err := enrol(ctx, keys, o)
		if err == nil || api.Permanent(err) {
			return identity, err
		}
		_, _ = fmt.Fprintf(o.Progress, "Trying again: %v\n", err)
		if !wake.Sleep(ctx, retryPause.After(failures)) {
			return identity, err
		}
	}
}

func enrol(ctx context.Context, keys state.Keys, o Options) (identity state.Identity, err error) {
	request := agentapi.EnrolRequest{
		Token: o.Token, Name: o.Name, WireGuardKey: api.WireGuardKey(keys.WireGuard.PublicKey().String()), AgentVersion: version.Version,
	}
	var hostErr, hardwareErr, csrErr error
	request.Hostname, hostErr = os.Hostname()
	request.Hardware, hardwareErr = hardware.Detect()
	request.CSR, csrErr = certs.NewRequest(keys.TLS, pkix.Name{})
	if err := errors.Join(hostErr, hardwareErr, csrErr); err != nil {
		return identity, err
	}
	identity.Servers = o.Servers
	if identity.CA, err = agentapi.FetchCA(ctx, o.Servers, o.Pin); err != nil {
		return identity, err
	}
	client, err := agentapi.NewClient(o.Servers, identity.CA, nil)
	if err != nil {
		return identity, err
	}
	defer client.Close()
	identity.Enrolled, err = client.Enrol(ctx, request)
	return identity, err
}

func follow(ctx context.Context, client *agentapi.Client, progress io.Writer) error {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var cursor agentapi.Cursor
	for phase := api.Pending; phase.Starting(); {
		update, err := client.Poll(waiting, cursor)
		switch {
		case api.Permanent(err) || ctx.Err() != nil:
			return err
		case err != nil && !wake.Sleep(waiting, time.Second):
			return fmt.Errorf("the machine is still %s after %s: see `journalctl -u drover-agent`", phase, api.Duration(patience))
		case update.Desired != nil && update.Desired.Phase != phase:
			phase = update.Desired.Phase
			_, _ = fmt.Fprintln(progress, phase)
		}
		cursor = update.Cursor
	}
	return nil
}
