package supplies

import (
	"context"
	"path/filepath"
	"runtime"

	"drover.dev/drover/lab/internal/run"
)

// unpackPrometheus does not install the package, which would start a service on the host.
const unpackPrometheus = `cd "$1"
apt-get update -q || true
apt-get download -q prometheus
apt-get download -q promtool 2>/dev/null || true # a package of its own since Debian 13
for deb in *.deb; do dpkg -x "$deb" .; done`

// Prometheus returns the directory of prometheus and promtool.
func (c Cache) Prometheus(ctx context.Context) (string, error) {
	dir, err := c.Ensure("prometheus", func(dir string) error { return run.Script(ctx, unpackPrometheus, dir) })
	return filepath.Join(dir, "usr", "bin"), err
}

const fetchOpenTofu = `cd "$1"
if command -v micromamba >/dev/null; then
	micromamba create -y -q -p "$1/env" -c conda-forge "opentofu=$2"
	cp -L env/bin/tofu .
	rm -r env
else
	url=https://github.com/opentofu/opentofu/releases/download/v$2 file=tofu_$2_linux_$3.tar.gz
	curl -fsSLO "$url/$file"
	curl -fsSL "$url/tofu_$2_SHA256SUMS" | sha256sum -c --quiet --ignore-missing
	tar -xzf "$file" tofu
fi`

// OpenTofu returns the directory of tofu.
func (c Cache) OpenTofu(ctx context.Context) (string, error) {
	const version = "1.11.5"
	return c.Ensure("opentofu-"+version, func(dir string) error { return run.Script(ctx, fetchOpenTofu, dir, version, runtime.GOARCH) })
}
