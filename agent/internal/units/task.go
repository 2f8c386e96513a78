package units

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

	"drover.dev/drover/pkg/wake"
)

// taskTime is long enough to compile a driver on a small machine.
const taskTime = 30 * time.Minute

// Task is a command that runs as root outside the agent's sandbox, and outlives a restart of the agent.
type Task struct {
	Unit    Unit
	Command []string
	// Log is the file that takes its output. Without one, the journal does.
	Log string
}

// Wait returns once no earlier run of the task is going on, with that run's error if it failed.
func (t Task) Wait(ctx context.Context) error {
	for {
		switch state, err := StateOf(ctx, t.Unit); {
		case err != nil || state == Inactive:
			return err
		case state == Failed:
			return t.failure()
		case !wake.Sleep(ctx, time.Second):
			return ctx.Err()
		}
	}
}

// Run runs the task to its end, after any earlier run.
func (t Task) Run(ctx context.Context) error {
	if err := t.Wait(ctx); err != nil && !errors.Is(err, ErrFailed) {
		return err
	}
	properties := []dbus.Property{
		dbus.PropType("oneshot"), dbus.PropExecStart(t.Command, false),
		{Name: "Environment", Value: godbus.MakeVariant([]string{"HOME=/root", "DEBIAN_FRONTEND=noninteractive"})},
		{Name: "TimeoutStartUSec", Value: godbus.MakeVariant(uint64(taskTime / time.Microsecond))},
		// What a script starts in the background stays.
		{Name: "KillMode", Value: godbus.MakeVariant("process")},
	}
	if t.Log != "" {
		properties = append(properties, dbus.Property{Name: "StandardOutputFileToTruncate", Value: godbus.MakeVariant(t.Log)})
	}
	err := withSystemd(ctx, func(conn *dbus.Conn) error {
		_ = conn.ResetFailedUnitContext(ctx, string(t.Unit)) // there is usually no such unit
		return await(ctx, t.Unit, func(done chan<- string) (int, error) {
			return conn.StartTransientUnitContext(ctx, string(t.Unit), "fail", properties, done)
		})
	})
	if errors.Is(err, ErrFailed) && t.Log != "" {
		return t.failure()
	}
	return err
}

func (t Task) failure() error {
	said, _ := os.ReadFile(t.Log) // the error is worth having without it
	return fmt.Errorf("%s %w, see %s: %s", t.Unit, ErrFailed, t.Log, strings.TrimSpace(string(said[max(len(said)-400, 0):])))
}

// Apt returns a command that waits for the package lock and asks nothing.
func Apt(args ...string) []string {
	return append([]string{"/usr/bin/apt-get", "--yes", "--no-install-recommends", "--option", "DPkg::Lock::Timeout=600"}, args...)
}
