package converge

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/gpu"
	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/agent/internal/userscript"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
	"drover.dev/drover/pkg/wake"
)

const (
	// sandboxGrace keeps a registry's hiccup from having a machine replaced.
	sandboxGrace = 20 * time.Second
	// gpuRecheck is how soon a driver that somebody installs by hand shows in the labels.
	gpuRecheck = 10 * time.Minute
)

// nodeState is what the node loop and the sandbox loop remember.
type nodeState struct {
	gpusSeen         time.Time
	pluginsInstalled atomic.Bool

	containerdUp   atomic.Bool
	sandboxChanged wake.Signal
	sandbox        string
	sandboxFailing time.Time
}

func (a *agent) doing(activity string) {
	a.session.Edit(func(r *agentapi.Report) {
		if !r.Bootstrapped {
			r.Activity = activity
		}
	})
}

func (a *agent) applyNode(ctx context.Context, orders *state.Orders) error {
	d := orders.Desired
	if held, err := a.holdNode(ctx, d); held || err != nil {
		return err
	}
	if time.Since(a.gpusSeen) > gpuRecheck {
		a.reportFacts(ctx)
	}
	if d.Kubelet != nil {
		if err := a.prepareNode(ctx, d); err != nil {
			return err
		}
	}
	if !a.overlayUp.Load() {
		return nil
	}
	if d.Kubelet != nil {
		if err := a.startNode(ctx, d); err != nil {
			return err
		}
	}
	a.session.Edit(func(r *agentapi.Report) { r.Bootstrapped, r.Activity = true, "" })
	return nil
}

func (a *agent) reportFacts(ctx context.Context) {
	facts := &agentapi.Facts{AgentVersion: version.Version, GPUs: hardware.GPUs(ctx)}
	a.gpusSeen = time.Now()
	a.session.Edit(func(r *agentapi.Report) { r.Facts = facts })
}

func (a *agent) prepareNode(ctx context.Context, d *agentapi.Desired) error {
	if err := a.node.Own(); err != nil {
		return err
	}
	// Early, because it may mount the disks that the rest is written to.
	if d.Kubelet.UserScript != "" {
		a.doing("running the user script")
		if err := userscript.RunOnce(ctx, a.dir, d.Kubelet.ProviderID, d.Kubelet.UserScript); err != nil {
			return err
		}
	}
	hasGPUs := a.session.Report().Facts.GPUs.Count > 0
	// Only before the first pod: installing a driver under running pods is the administrator's decision.
	if hasGPUs && d.Kubelet.InstallNVIDIADrivers && d.Phase.Starting() && (!gpu.HasDriver() || !gpu.HasRuntime()) {
		a.doing("installing the NVIDIA driver and container toolkit")
		if err := a.installNVIDIA(ctx); err != nil {
			return err
		}
		a.reportFacts(ctx)
	}
	a.doing("installing containerd and the kubelet")
	err := a.node.Prepare(ctx, d, hasGPUs && gpu.HasRuntime())
	if err == nil && !a.containerdUp.Swap(true) {
		a.sandboxChanged.Notify()
	}
	return err
}

func (a *agent) startNode(ctx context.Context, d *agentapi.Desired) error {
	// The built-in network keeps the node from turning Ready without its plugins, so those can come while the kubelet starts.
	early := d.Network.CNI == api.BuiltInCNI
	if early {
		if err := a.node.Start(ctx); err != nil {
			return err
		}
	}
	if _, err := a.node.Installer.Ensure(ctx, agentapi.ComponentCNI, d.Kubelet.Software[agentapi.ComponentCNI]); err != nil {
		return err
	}
	if !a.pluginsInstalled.Swap(true) {
		a.podsChanged.Notify()
	}
	if early {
		return nil
	}
	return a.node.Start(ctx)
}

func (a *agent) installNVIDIA(ctx context.Context) error {
	if err := units.AwaitStage(ctx, units.CloudConfig); err != nil {
		return err
	}
	script := a.dir.Path("nvidia.sh")
	if _, err := files.Ensure(script, []byte(gpu.InstallScript), 0o600); err != nil {
		return err
	}
	return units.Task{Unit: "drover-nvidia.service", Command: []string{"/bin/sh", script}, Log: a.dir.Path("nvidia.log")}.Run(ctx)
}

func (a *agent) applySandbox(ctx context.Context, orders *state.Orders) error {
	k := orders.Desired.Kubelet
	if !a.containerdUp.Load() || k.SandboxImage == a.sandbox {
		return nil
	}
	err := kubelet.EnsureSandbox(ctx, k.SandboxImage)
	switch {
	case err == nil:
		a.sandbox, a.sandboxFailing = k.SandboxImage, time.Time{}
		a.session.Edit(func(r *agentapi.Report) { r.NoSandbox = "" })
	case !errors.Is(err, kubelet.ErrNoSandbox):
	case a.sandboxFailing.IsZero():
		a.sandboxFailing = time.Now()
	case time.Since(a.sandboxFailing) > sandboxGrace:
		a.session.Edit(func(r *agentapi.Report) { r.NoSandbox = err.Error() })
	}
	return err
}
