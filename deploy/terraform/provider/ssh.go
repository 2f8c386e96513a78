package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/sshjoin"
)

// joinTime leaves room for installing a GPU driver.
const joinTime = 30 * time.Minute

func (r *node) join(ctx context.Context, m nodeModel) (api.Machine, error) {
	port := m.SSHPort.ValueInt32()
	if port < 0 || port > math.MaxUint16 {
		return api.Machine{}, fmt.Errorf("ssh_port %d is not a port: use 1 to %d", port, math.MaxUint16)
	}
	login := sshjoin.SSH{User: m.SSHUsername.ValueString(), Port: uint16(port), KeyFile: m.SSHKey.ValueString(), AcceptNewHostKey: m.AcceptNewHostKey.ValueBool()}
	// Anything that may be a key is kept out of the file name, which errors show.
	if key := login.KeyFile; strings.Contains(key, "PRIVATE KEY") || strings.Contains(key, "\n") {
		file, err := os.CreateTemp("", "drover-ssh-key")
		if err != nil {
			return api.Machine{}, err
		}
		defer func() { _ = os.Remove(file.Name()) }()
		_, err = fmt.Fprintln(file, strings.TrimSpace(strings.ReplaceAll(key, "\r", "")))
		if err := errors.Join(err, file.Close()); err != nil {
			return api.Machine{}, err
		}
		login.KeyFile = file.Name()
	}
	ctx, cancel := context.WithTimeout(ctx, joinTime)
	defer cancel()
	machine, err := (&sshjoin.Joiner{Client: r.client, SSH: login, Spec: m.spec(m.Name)}).Join(ctx, m.Host.ValueString())
	if err != nil {
		return machine, err
	}
	_, err = sshjoin.AwaitReady(ctx, r.client, machine, nil)
	return machine, err
}
