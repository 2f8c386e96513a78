package join

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net/http"
	"os"
	"time"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/preflight"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/uninstall"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/version"
	"drover.dev/drover/pkg/wake"
)

// keepHostKeys stops cloud-init from making new SSH host keys when a suspended machine resumes on another server.
const keepHostKeys = "/etc/cloud/cloud.cfg.d/99-drover.cfg"

var retryPause = wake.Backoff{First: 500 * time.Millisecond, Longest: 10 * time.Second}

// patiently repeats a call to the coordinator until it is answered.
func patiently[T any](ctx context.Context, o Options, call func() (T, error)) (T, error) {
	for failures, start := 1, time.Now(); ; failures++ {
		reply, err := call()
		if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
			return reply, preflight.Finding{Check: preflight.Clock, Problem: invalid.Detail, Fix: preflight.ClockFix}
		}
		if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
			return reply, api.Errorf(http.StatusForbidden, "%v: use an address that the coordinator advertises", wrong)
		}
		if err == nil || api.Permanent(err) || time.Since(start) > patience {
			return reply, err
		}
		if o.say("Trying again: %v", err); !wake.Sleep(ctx, retryPause.After(failures)) {
			return reply, ctx.Err()
		}
	}
}

// enrol changes nothing until the token has proved good and the host fit.
func enrol(ctx context.Context, dir state.Dir, o Options, was standing) error {
	ca, err := patiently(ctx, o, func() ([]byte, error) { return agentapi.FetchCA(ctx, o.Servers, o.Pin) })
	if err != nil {
		return err
	}
	client, err := agentapi.NewClient(o.Servers, ca, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	terms, err := patiently(ctx, o, func() (agentapi.Terms, error) { return client.Terms(ctx, o.Token) })
	if err != nil {
		return err
	}
	host, err := preflight.Inspect(ctx, dir, terms, was != stranger)
	if err != nil {
		return err
	}
	if err := preflight.Refusal(preflight.Findings(host, terms), o.Skip); err != nil || o.CheckOnly {
		return err
	}
	if was == former {
		if err := uninstall.Leave(ctx, dir); err != nil {
			return err
		}
	}
	request, err := application(ctx, dir, o)
	if err != nil {
		return err
	}
	identity := state.Identity{Servers: o.Servers, CA: ca}
	if identity.Host, err = hardware.TakeFingerprint(); err != nil {
		return err
	}
	if identity.Enrolled, err = patiently(ctx, o, func() (agentapi.Enrolled, error) { return client.Enrol(ctx, request) }); err != nil {
		return err
	}
	if terms.Bought {
		_, err = files.Ensure(keepHostKeys, []byte("ssh_deletekeys: false\n"), 0o644)
	}
	return errors.Join(err, state.IdentityFile.Save(dir, identity))
}

func application(ctx context.Context, dir state.Dir, o Options) (agentapi.EnrolRequest, error) {
	keys, err := dir.Keys()
	if err != nil {
		return agentapi.EnrolRequest{}, err
	}
	request := agentapi.EnrolRequest{
		Token: o.Token, Name: o.Name, WireGuardKey: api.WireGuardKey(keys.WireGuard.PublicKey().String()), AgentVersion: version.Version,
	}
	var hostErr, hardwareErr, csrErr error
	request.Hostname, hostErr = os.Hostname()
	request.Hardware, hardwareErr = hardware.Detect()
	request.Hardware.GPUs = hardware.GPUs(ctx)
	request.CSR, csrErr = certs.NewRequest(keys.TLS, pkix.Name{})
	return request, errors.Join(hostErr, hardwareErr, csrErr)
}
