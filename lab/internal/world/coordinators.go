package world

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/pkg/client"
	"drover.dev/drover/pkg/wake"
)

// startCoordinators runs the coordinator of a simulated lab as a plain process, and starts it again as systemd would.
func (w *World) startCoordinators(ctx context.Context, apiServer string) error {
	program, dir := filepath.Join(w.options.Bin, "drover-coordinator"), w.lab.Path("coordinator")
	address, addressErr := controlplane.FreeAddress(ctx)
	// Simulated machines install nothing, and the coordinator must not go upstream for them.
	mirror, mirrorErr := w.publish("mirror", http.NotFoundHandler())
	if err := errors.Join(addressErr, mirrorErr); err != nil {
		return err
	}
	if err := run.Command(ctx, program, "init", "--data-dir", dir, "--kubeconfig", w.info.Kubeconfig, "--listen", address, "--advertise", address,
		"--api-server", apiServer, "--pod-cidr", controlplane.PodCIDR, "--service-cidr", controlplane.ServiceCIDR, "--mirror", mirror); err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(dir, "admin.yaml"))
	if err := errors.Join(err, yaml.Unmarshal(config, &w.info.Drover)); err != nil {
		return err
	}
	var current atomic.Pointer[run.Process]
	go func() {
		for ok := true; ok; ok = wake.Sleep(ctx, time.Second) {
			cmd := exec.CommandContext(ctx, program, "run", "--data-dir", dir)
			// Whatever is not for loopback, such as an image lookup, ends at the mirror.
			cmd.Env = append(os.Environ(), "HTTPS_PROXY="+mirror, "HTTP_PROXY="+mirror, "NO_PROXY=", "no_proxy=")
			process, err := run.Start(cmd, w.lab.Path("coordinator.log"))
			if err == nil {
				current.Store(process)
				<-process.Done
			}
		}
	}()
	w.killLeader = func(context.Context) error {
		current.Load().Kill()
		return nil
	}
	drover, err := client.New(w.info.Drover)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		status, err := drover.Status(ctx)
		return err == nil && len(status.Warnings) == 0, nil
	})
}
