// Package uninstall takes a host out of its cluster. It removes what the agent has recorded as its own, and nothing
// else. Each step can be run again after an interruption.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/agent/internal/podnet"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
)

// packageMark is left by the boot script when it, and not the administrator, installed the package.
const packageMark = "installed-by-script"

// Task runs Everything from outside the agent, which it stops.
var Task = units.Task{Unit: "drover-uninstall.service", Command: []string{"/usr/bin/drover-agent", "uninstall", "--force"}}

// Stop ends the agent, the pods and the overlay. The host stays the machine that it is.
func Stop(ctx context.Context, dir state.Dir) error {
	if err := units.Stop(ctx, units.Agent); err != nil {
		return err
	}
	if dir.Owns(kubelet.Root) {
		if err := kubelet.Halt(ctx); err != nil {
			return err
		}
	}
	return errors.Join(units.Stop(ctx, units.WireGuard), overlay.Remove(ctx), podnet.Remove())
}

// Leave is Stop, after which the host is no machine. Programs and images stay for the next join.
func Leave(ctx context.Context, dir state.Dir) error {
	if err := retire(ctx, dir); err != nil {
		return err
	}
	return errors.Join(state.KeysFile.Remove(dir), state.IdentityFile.Remove(dir))
}

// retire leaves the identity, so that an agent that comes back after an interruption hears again that it is deleted.
func retire(ctx context.Context, dir state.Dir) error {
	if err := Stop(ctx, dir); err != nil {
		return err
	}
	if dir.Owns(kubelet.Root) {
		if err := kubelet.ForgetCertificates(); err != nil {
			return err
		}
	}
	return errors.Join(state.OrdersFile.Remove(dir), state.TroublesFile.Remove(dir))
}

// Everything is Leave, and removes the programs, the images and the pods' files too.
func Everything(ctx context.Context, dir state.Dir) error {
	if err := retire(ctx, dir); err != nil {
		return err
	}
	owned, err := dir.Owned()
	if err != nil {
		return err
	}
	for _, path := range owned {
		if err := files.RemoveTree(path); err != nil {
			return err
		}
		for parent := filepath.Dir(path); strings.HasPrefix(parent, "/opt/"); parent = filepath.Dir(parent) {
			_ = os.Remove(parent) // only if it is empty now
		}
	}
	_, markErr := os.Stat(dir.Path(packageMark))
	if err := files.RemoveTree(string(dir)); err != nil || markErr != nil {
		return err
	}
	purge := units.Apt("purge", "drover-agent")
	if said, err := exec.CommandContext(ctx, purge[0], purge[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("only the package is left: run `apt-get purge drover-agent`: %w\n%s", err, said)
	}
	return nil
}
