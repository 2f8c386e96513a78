// Package supplies fetches or builds what the lab is made of, once, and keeps it in the user's cache.
package supplies

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"drover.dev/drover/lab/internal/run"
)

// The versions that the lab runs.
const (
	KubernetesVersion = "1.34.3"
	// OlderKubelet is on the mirror too, for trying updates.
	OlderKubelet      = "1.33.4"
	ContainerdVersion = "2.3.7"
	CNIVersion        = "1.8.0"
	// RuncVersion is that of Debian 12.
	RuncVersion = "1.1.5"
	etcdVersion = "3.6.17"
)

// Cache holds the supplies.
type Cache struct {
	Dir      string
	Progress io.Writer
}

// Default returns the cache in its usual place.
func Default(progress io.Writer) (Cache, error) {
	dir, err := os.UserCacheDir()
	return Cache{Dir: filepath.Join(dir, "drover-lab"), Progress: progress}, err
}

// Ensure returns the directory of one supply. If it is missing, build fills a scratch directory that then takes its place.
func (c Cache) Ensure(name string, build func(dir string) error) (string, error) {
	dir := filepath.Join(c.Dir, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	_, _ = fmt.Fprintf(c.Progress, "Preparing %s (only the first time)\n", name)
	scratch := fmt.Sprintf("%s.%d.partial", dir, os.Getpid())
	if err := os.MkdirAll(scratch, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // only scratch files
	if err := build(scratch); err != nil {
		return "", fmt.Errorf("prepare %s: %w", name, err)
	}
	if err := os.Rename(scratch, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return dir, nil
}

const fetchKubernetes = `dir=$1 version=$2 arch=$3 parts=$4 programs=$5
on_path() {
	for p in $programs; do command -v "$p" >/dev/null || return 1; done
	[ "$(kubelet --version)" = "Kubernetes v$version" ]
}
if on_path; then
	for p in $programs; do cp -L "$(command -v "$p")" "$dir"; done
elif command -v micromamba >/dev/null; then
	micromamba create -y -q -p "$dir/env" -c conda-forge $(for part in $parts; do echo "kubernetes-$part=$version"; done)
	for p in $programs; do cp -L "$dir/env/bin/$p" "$dir"; done
	rm -r "$dir/env"
else
	for p in $programs; do
		url=https://dl.k8s.io/release/v$version/bin/linux/$arch/$p
		curl -fsSL -o "$dir/$p" "$url"
		echo "$(curl -fsSL "$url.sha256")  $dir/$p" | sha256sum -c --quiet
		chmod +x "$dir/$p"
	done
fi`

// Kubernetes returns the directory of a release's programs: from PATH, else from conda-forge, else from upstream.
func (c Cache) Kubernetes(ctx context.Context, version string) (string, error) {
	return c.Ensure("kubernetes-"+version, func(dir string) error {
		const programs = "kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubeadm kubectl kubelet"
		return run.Script(ctx, fetchKubernetes, dir, version, runtime.GOARCH, "server node client", programs)
	})
}

// kubelet is Kubernetes for that one program.
func (c Cache) kubelet(ctx context.Context, version string) (string, error) {
	return c.Ensure("kubelet-"+version, func(dir string) error {
		return run.Script(ctx, fetchKubernetes, dir, version, runtime.GOARCH, "node", "kubelet")
	})
}

// goBuild builds in a module of its own, because `go install` refuses a module that has replace lines.
const goBuild = `dir=$1 module=$2
shift 2
cd "$dir"
export CGO_ENABLED=0 GOWORK=off
go mod init supplies
go get "$module"
go build -mod=mod -trimpath -ldflags '-s -w' -o "$dir/" "$@"
rm go.mod go.sum`

// Etcd returns the path of etcd.
func (c Cache) Etcd(ctx context.Context) (string, error) {
	const module = "go.etcd.io/etcd/server/v3"
	dir, err := c.Ensure("etcd-"+etcdVersion, func(dir string) error {
		return errors.Join(run.Script(ctx, goBuild, dir, module+"@v"+etcdVersion, module), os.Rename(filepath.Join(dir, "server"), filepath.Join(dir, "etcd")))
	})
	return filepath.Join(dir, "etcd"), err
}

// GoInstall returns the directory of programs built from Go packages of one version.
func (c Cache) GoInstall(ctx context.Context, name, version string, packages ...string) (string, error) {
	return c.Ensure(name+"-"+version, func(dir string) error {
		args := []string{"install", "-trimpath", "-ldflags", "-s -w"}
		for _, p := range packages {
			args = append(args, p+"@v"+version)
		}
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+dir)
		_, err := run.Output(cmd)
		return err
	})
}

// HostPackages installs the Debian packages, given by the program that each brings, whose programs are missing.
func (c Cache) HostPackages(ctx context.Context, byProgram map[string]string) error {
	var missing []string
	for program, name := range byProgram {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	_, _ = fmt.Fprintf(c.Progress, "Installing %v with apt\n", missing)
	const script = `apt-get update -q || true
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$@" </dev/null`
	if err := run.Script(ctx, script, missing...); err != nil {
		return fmt.Errorf("real machines need %v: install them, or pass --simulated: %w", missing, err)
	}
	return nil
}
