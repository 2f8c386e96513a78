// Package container runs real machines: system containers that boot systemd and cloud-init.
package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/internet"
	"drover.dev/drover/lab/internal/run"
)

// Fleet is the real machines of one lab. It must run in a mount namespace of its own.
type Fleet struct {
	// Dir is the lab's directory.
	Dir string
	// Stock is the image that machines boot.
	Stock    string
	Internet *internet.Internet

	mu      sync.Mutex
	running map[string]*run.Process
}

// RuncRoot is where runc keeps the state of a lab's machines.
func RuncRoot(labDir string) string { return filepath.Join(labDir, "runc") }

func (f *Fleet) dirOf(name string) string { return filepath.Join(f.Dir, "machines", name) }

// Root returns a running machine's root directory.
func (f *Fleet) Root(name string) string { return filepath.Join(f.dirOf(name), "rootfs") }

// Start boots the stock image.
func (f *Fleet) Start(ctx context.Context, spec backend.Spec) (backend.Addresses, error) {
	return f.StartWith(ctx, spec)
}

// StartWith boots the stock image under more layers, the topmost first.
func (f *Fleet) StartWith(ctx context.Context, spec backend.Spec, layers ...string) (backend.Addresses, error) {
	host, err := f.Internet.Attach(ctx, spec)
	if err != nil {
		return host.Addresses, errors.Join(err, f.Destroy(ctx, spec.Name))
	}
	return host.Addresses, f.Boot(ctx, spec, layers...)
}

// Boot starts a machine that has been attached to the Internet.
func (f *Fleet) Boot(ctx context.Context, spec backend.Spec, layers ...string) error {
	err := f.mountDisk(spec, append(layers, siteDir(f.Dir), f.Stock))
	if err == nil {
		err = f.PowerOn(ctx, spec.Name)
	}
	if err != nil {
		err = errors.Join(err, f.Destroy(ctx, spec.Name))
	}
	return err
}

// PowerOn boots a machine from its disk as it is.
func (f *Fleet) PowerOn(ctx context.Context, name string) error {
	host, found := f.Internet.Lookup(name)
	if !found {
		return fmt.Errorf("there is no machine %s", name)
	}
	dir := f.dirOf(name)
	config, err := json.Marshal(runtimeSpec(dir, name, filepath.Join("/", Cgroup(f.Dir), name), host.Namespace))
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600)); err != nil {
		return err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "runc", "--root", RuncRoot(f.Dir), "run", "--keep", "--no-new-keyring", "--bundle", dir, name)
	process, err := run.Start(cmd, filepath.Join(dir, "console.log"))
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.running == nil {
		f.running = map[string]*run.Process{}
	}
	f.running[name] = process
	return nil
}

// PowerOff kills every process of a machine.
func (f *Fleet) PowerOff(ctx context.Context, name string) error {
	f.mu.Lock()
	process := f.running[name]
	delete(f.running, name)
	f.mu.Unlock()
	for process != nil {
		// This fails while runc is still creating the container.
		_ = run.Command(ctx, "runc", "--root", RuncRoot(f.Dir), "kill", name, "KILL")
		select {
		case <-process.Done:
			process = nil
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errors.Join(RemoveCgroups(ctx, filepath.Join(Cgroup(f.Dir), name)), os.RemoveAll(filepath.Join(RuncRoot(f.Dir), name)))
}

// Destroy removes a machine and its disk.
func (f *Fleet) Destroy(ctx context.Context, name string) error {
	if err := f.PowerOff(ctx, name); err != nil {
		return err
	}
	if err := unix.Unmount(f.Root(name), unix.MNT_DETACH); err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return errors.Join(os.RemoveAll(f.dirOf(name)), f.Internet.Detach(ctx, name))
}

// Script runs a shell script inside a machine, and returns its output.
func (f *Fleet) Script(ctx context.Context, name, script string, args ...string) (string, error) {
	return run.Output(exec.CommandContext(ctx, "runc", append([]string{"--root", RuncRoot(f.Dir), "exec", name, "sh", "-euc", script, "sh"}, args...)...))
}

// AwaitBoot waits until cloud-init has finished in a machine.
func (f *Fleet) AwaitBoot(ctx context.Context, name string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) {
		_, err := os.Stat(filepath.Join(f.Root(name), bootResult))
		return err == nil, nil
	})
	if err != nil {
		console, _ := os.ReadFile(filepath.Join(f.dirOf(name), "console.log"))
		return fmt.Errorf("%s did not boot: %w\n%s", name, err, console)
	}
	return nil
}
