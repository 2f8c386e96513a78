package converge

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"drover.dev/drover/agent/internal/software"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
)

// applyUpgrade installs the coordinator's package of the agent, whose script restarts this process. Pods do not notice.
func (a *agent) applyUpgrade(ctx context.Context, orders *state.Orders) error {
	wanted, path := orders.Desired.Upgrade, a.dir.Path("upgrade.deb")
	if wanted == "" || wanted == version.Version {
		_ = os.Remove(path) // there is one only after an upgrade
		return nil
	}
	deb, digest, err := a.session.Client.Package(ctx, api.Arch(runtime.GOARCH))
	if err != nil {
		return err
	}
	defer deb.Close()
	if err := software.Save(deb, digest, path); err != nil {
		return err
	}
	task := units.Task{Unit: "drover-upgrade.service", Command: units.Apt("--no-remove", "--reinstall", "install", path), Log: a.dir.Path("upgrade.log")}
	if err := task.Run(ctx); err != nil {
		return err
	}
	return fmt.Errorf("the package is installed, and the agent still runs %s instead of %s: restart drover-agent.service", version.Version, wanted)
}
