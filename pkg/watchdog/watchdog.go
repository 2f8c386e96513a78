// Package watchdog tells systemd that the process is alive.
package watchdog

import (
	"context"

	"github.com/coreos/go-systemd/v22/daemon"

	"drover.dev/drover/pkg/wake"
)

// Feed answers the unit's WatchdogSec until ctx ends. Outside such a unit it returns at once.
func Feed(ctx context.Context) {
	interval, err := daemon.SdWatchdogEnabled(false)
	for err == nil && interval > 0 && wake.Sleep(ctx, interval/3) {
		_, err = daemon.SdNotify(false, daemon.SdNotifyWatchdog)
	}
}
