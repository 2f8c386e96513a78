// Package units starts and stops the systemd units that the agent's package ships, and runs tasks as units of their own.
package units

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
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

// State is a unit's ActiveState.
type State string

// The states in which a unit rests.
const (
	Active   State = "active"
	Inactive State = "inactive"
	Failed   State = "failed"
)

// The ways in which a start ends badly.
var (
	ErrFailed = errors.New("failed")
	// ErrCalledOff is what a shutdown does to a unit that is starting.
	ErrCalledOff = errors.New("was called off")
)

func withSystemd(ctx context.Context, do func(*dbus.Conn) error) error {
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd, which needs root: %w", err)
	}
	defer conn.Close()
	return do(conn)
}

// await queues a job and waits for its end.
func await(ctx context.Context, unit Unit, queue func(done chan<- string) (int, error)) error {
	done := make(chan string, 1)
	if _, err := queue(done); err != nil {
		return fmt.Errorf("%s: %w", unit, err)
	}
	select {
	case result := <-done:
		switch result {
		case "done":
			return nil
		case "canceled":
			return fmt.Errorf("%s %w", unit, ErrCalledOff)
		}
		return fmt.Errorf("%s %w: see `journalctl -u %[1]s`", unit, ErrFailed)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Run makes sure that a unit runs, and with restart that it has read its files again.
func Run(ctx context.Context, unit Unit, restart bool) error {
	return withSystemd(ctx, func(conn *dbus.Conn) error {
		start := conn.StartUnitContext
		if restart {
			start = conn.RestartUnitContext
		}
		return await(ctx, unit, func(done chan<- string) (int, error) { return start(ctx, string(unit), "replace", done) })
	})
}

// Stop stops a unit, if there is one.
func Stop(ctx context.Context, unit Unit) error { return stop(ctx, unit, false) }

// Kill is Stop that also ends, at once, every process that the unit would wait for or leave running.
func Kill(ctx context.Context, unit Unit) error { return stop(ctx, unit, true) }

func stop(ctx context.Context, unit Unit, kill bool) error {
	return withSystemd(ctx, func(conn *dbus.Conn) error {
		if kill {
			// This fails only where there is nothing to kill.
			_ = conn.KillUnitWithTarget(ctx, string(unit), dbus.All, int32(syscall.SIGKILL))
		}
		err := await(ctx, unit, func(done chan<- string) (int, error) { return conn.StopUnitContext(ctx, string(unit), "replace", done) })
		if refusal, ok := errors.AsType[godbus.Error](err); ok && refusal.Name == "org.freedesktop.systemd1.NoSuchUnit" {
			return nil
		}
		_ = conn.ResetFailedUnitContext(ctx, string(unit)) // a unit that stopped cleanly is already unloaded
		return err
	})
}

// StateOf returns a unit's state. One that does not exist is Inactive.
func StateOf(ctx context.Context, unit Unit) (state State, err error) {
	err = withSystemd(ctx, func(conn *dbus.Conn) error {
		property, err := conn.GetUnitPropertyContext(ctx, string(unit), "ActiveState")
		if err != nil {
			return err
		}
		return property.Value.Store(&state)
	})
	return state, err
}
