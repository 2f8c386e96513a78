package units

import (
	"context"
	"fmt"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"drover.dev/drover/pkg/wake"
)

// The stages of cloud-init that may still be to come while a host joins.
const (
	// CloudConfig sets apt up.
	CloudConfig Unit = "cloud-config.service"
	// CloudFinal installs packages and runs scripts. On an operator's host, one of those may be waiting for Ready.
	CloudFinal Unit = "cloud-final.service"
)

// AwaitStage returns once this boot is past a stage, which is at once on a host without cloud-init.
func AwaitStage(ctx context.Context, stage Unit) error {
	return withSystemd(ctx, func(conn *dbus.Conn) error {
		for {
			found, err := conn.ListUnitsByNamesContext(ctx, []string{string(stage)})
			if err != nil {
				return fmt.Errorf("%s: %w", stage, err)
			}
			if len(found) == 0 || found[0].JobId == 0 {
				break
			}
			if !wake.Sleep(ctx, 100*time.Millisecond) {
				return ctx.Err()
			}
		}
		// A stage that upgrades packages may end in a reboot.
		system, err := conn.SystemStateContext(ctx)
		if err == nil && system.Value.Value() == "stopping" {
			return fmt.Errorf("%s %w", stage, ErrCalledOff)
		}
		return err
	})
}
