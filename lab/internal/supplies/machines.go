package supplies

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"

	"drover.dev/drover/lab/internal/run"
)

// Machines is what real machines, and the internet around them, are made of. Each field is a directory.
type Machines struct {
	Kubernetes string
	// Stock is a Debian that boots systemd and cloud-init, with no part of Kubernetes.
	Stock string
	// Preinstalled is a layer over Stock with kubeadm, the kubelet and containerd.
	Preinstalled string
	// Mirror is laid out like upstream's hosts.
	Mirror string
	Images string
}

const debianMirror = "http://deb.debian.org/debian"

const buildStock = `mmdebstrap --quiet --variant=apt \
	--include=systemd,systemd-sysv,systemd-resolved,dbus,cloud-init,openssh-server,iproute2,nftables,iptables,curl,sudo,ca-certificates,iputils-ping,procps,mount \
	"$2" "$1" ` + debianMirror + `
rm -f "$1"/etc/ssh/ssh_host_* "$1/etc/hostname" "$1"/etc/apt/apt.conf.d/99mmdebstrap`

func (c Cache) stock(ctx context.Context, release string) (string, error) {
	return c.Ensure("debian-"+release, func(dir string) error { return run.Script(ctx, buildStock, dir, release) })
}

func (c Cache) parts(ctx context.Context) (string, error) {
	return c.Ensure("debian-parts", func(dir string) error { return run.Script(ctx, buildParts, dir) })
}

const buildParts = `mmdebstrap --quiet --variant=extract --include=runc,busybox-static,nftables,libc6 bookworm "$1" ` + debianMirror + `
rm -rf "$1/dev" "$1/usr/share" "$1"/usr/lib/*/gconv`

const buildCoreDNS = `if command -v micromamba >/dev/null; then
	micromamba create -y -q -p "$1/env" -c conda-forge coredns=1.8.4
	cp -L "$1/env/bin/coredns" "$1"
	rm -r "$1/env"
else
	CGO_ENABLED=0 GOBIN=$1 go install github.com/coredns/coredns@v1.12.1
fi`

const buildPreinstalled = `cd "$1"
mkdir -p usr/local/bin opt/cni/bin
cp "$2/kubeadm" "$2/kubelet" "$2/kubectl" "$3"/* "$4/usr/sbin/runc" usr/local/bin
cp "$5"/* opt/cni/bin`

const buildMirror = `cd "$1"
kubernetes=$2 containerd=$3 parts=$4 cni=$5 arch=$6 older=$7
publish() {
	dir=dl.k8s.io/release/v$1/bin/linux/$arch
	mkdir -p $dir
	cp "$2/$3" $dir
	sha256sum <$dir/$3 | cut -d' ' -f1 | tr -d '\n' >$dir/$3.sha256
}
for p in kubelet kubeadm; do publish ` + KubernetesVersion + ` "$kubernetes" $p; done
publish ` + OlderKubelet + ` "$older" kubelet
dir=github.com/containerd/containerd/releases/download/v` + ContainerdVersion + ` file=containerd-static-` + ContainerdVersion + `-linux-$arch.tar.gz
mkdir -p $dir
(cd $dir && tar -C "$containerd" --transform 's,^\.,bin,' -I 'gzip -1' -cf $file . && sha256sum $file >$file.sha256sum)
dir=github.com/opencontainers/runc/releases/download/v` + RuncVersion + `
mkdir -p $dir
(cd $dir && cp "$parts/usr/sbin/runc" runc.$arch && sha256sum runc.$arch >runc.sha256sum)
dir=github.com/containernetworking/plugins/releases/download/v` + CNIVersion + ` file=cni-plugins-linux-$arch-v` + CNIVersion + `.tgz
mkdir -p $dir
(cd $dir && tar -C "$cni" -I 'gzip -1' -cf $file . && sha256sum $file >$file.sha256)`

// Machines prepares everything for real machines. It needs root.
func (c Cache) Machines(ctx context.Context) (m Machines, err error) {
	// After a failure, the steps that follow do nothing.
	step := func(prepare func() (string, error)) (dir string) {
		if err == nil {
			dir, err = prepare()
		}
		return dir
	}
	script := func(name, script string, args ...string) string {
		return step(func() (string, error) {
			return c.Ensure(name, func(dir string) error { return run.Script(ctx, script, append([]string{dir}, args...)...) })
		})
	}
	err = c.HostPackages(ctx, map[string]string{"mmdebstrap": "mmdebstrap", "runc": "runc", "ip": "iproute2", "nft": "nftables", "nsenter": "util-linux"})
	m.Kubernetes = step(func() (string, error) { return c.Kubernetes(ctx, KubernetesVersion) })
	etcd := step(func() (string, error) { return c.Etcd(ctx) })
	containerd := step(func() (string, error) {
		const cmd = "github.com/containerd/containerd/v2/cmd/"
		return c.GoInstall(ctx, "containerd", ContainerdVersion, cmd+"containerd", cmd+"containerd-shim-runc-v2", cmd+"ctr")
	})
	cni := step(func() (string, error) {
		const p = "github.com/containernetworking/plugins/plugins/"
		return c.GoInstall(ctx, "cni-plugins", CNIVersion, p+"main/ptp", p+"main/bridge", p+"main/loopback", p+"ipam/host-local", p+"meta/portmap")
	})
	coreDNS, parts := script("coredns", buildCoreDNS), step(func() (string, error) { return c.parts(ctx) })
	m.Stock = step(func() (string, error) { return c.stock(ctx, cmp.Or(os.Getenv("DROVER_LAB_DEBIAN"), "bookworm")) })
	m.Preinstalled = script("preinstalled-"+KubernetesVersion, buildPreinstalled, m.Kubernetes, containerd, parts, cni)
	older := step(func() (string, error) { return c.kubelet(ctx, OlderKubelet) })
	m.Mirror = script("mirror-"+KubernetesVersion+"-"+OlderKubelet, buildMirror, m.Kubernetes, containerd, parts, cni, runtime.GOARCH, older)
	m.Images = step(func() (string, error) {
		return c.Ensure("images-"+KubernetesVersion, func(dir string) error {
			return buildImages(ctx, dir, parts, m.Kubernetes, etcd, filepath.Join(coreDNS, "coredns"))
		})
	})
	return m, err
}
