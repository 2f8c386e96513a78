// Package units starts the systemd units that the agent's package ships.
package units

import (
	"context"
	"fmt"

	"github.com/coreos/go-systemd/v22/dbus"
)

// Unit names a systemd unit.
type Unit string

// The package's units. Only the agent's is enabled: it starts the others once it knows that they should run.
const (
	Agent      Unit = "drover-agent.service"
	WireGuard  Unit = "drover-wireguard.service"
	Containerd Unit = "drover-containerd.service"
	Kubelet    Unit = "drover-kubelet.service"
)

// Run makes sure that a unit runs, and with restart that it has read its files again.
func Run(ctx context.Context, unit Unit, restart bool) error {
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd, which needs root: %w", err)
	}
	defer conn.Close()
	start := conn.StartUnitContext
	if restart {
		start = conn.RestartUnitContext
	}
	done := make(chan string, 1)
	if _, err := start(ctx, string(unit), "replace", done); err != nil {
		return fmt.Errorf("start %s: %w", unit, err)
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("%s did not start (%s): see `journalctl -u %[1]s`", unit, result)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
