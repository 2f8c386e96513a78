package kubelet

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/units"
)

const (
	// Root is the kubelet's usual directory, on which storage drivers and device plugins count.
	Root = "/var/lib/kubelet"

	podsSlice units.Unit = "kubepods.slice"
)

// Halt ends the kubelet, its pods and containerd, and undoes their mounts. It is for a host whose kubelet is Drover's.
func Halt(ctx context.Context) error {
	if err := units.Stop(ctx, units.Kubelet); err != nil {
		return err
	}
	if state, _ := units.StateOf(ctx, units.Containerd); state == units.Active {
		if err := StopPods(ctx); err != nil {
			slog.Warn("killing the pods that containerd could not stop", "error", err)
		}
	}
	if err := errors.Join(units.Kill(ctx, podsSlice), units.Kill(ctx, units.Containerd)); err != nil {
		return err
	}
	return errors.Join(files.UnmountBelow(Root), files.UnmountBelow(containerdRoot), files.RemoveTree(containerdState))
}

// ForgetCertificates removes the kubelet's keys and certificates.
func ForgetCertificates() error { return os.RemoveAll(Root + "/pki") }
