package supplies

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"drover.dev/drover/lab/internal/run"
)

const (
	flannelVersion = "0.29.0"
	// PolicyEnforcerVersion is that of deploy/network-policy.yaml.
	PolicyEnforcerVersion = "0.8.0"
)

// buildWithOurs builds a module's program against the libraries in Drover's own go.mod, so that the build cache has most
// of it. $4 is a sed script for its main.go.
const buildWithOurs = `dir=$1 module=$2 package=$3 edit=$4 name=$5
export CGO_ENABLED=0 GOWORK=off GOFLAGS='-mod=mod -trimpath -buildvcs=false'
ours=$(go version -m "$6" | awk '$1 == "dep" { print $2 "@" $3 }')
cd "$dir"
go mod init supplies
go mod download "$module"
cp -r "$(go list -m -f '{{.Dir}}' "$module")" source
chmod -R u+w source
rm go.*
cd source
sed -i "$edit" "$package/main.go"
for library in $ours; do go mod edit -require "$library"; done
go mod edit -require "k8s.io/component-base@$(echo "$ours" | sed -n 's,^k8s.io/client-go@,,p')"
go build -ldflags '-s -w' -o "$dir/$name" "./$package"
cd ..
rm -r source`

func (c Cache) buildWithOurs(ctx context.Context, bin, name, version, module, pkg, edit string) (string, error) {
	dir, err := c.Ensure(name+"-"+version, func(dir string) error {
		return run.Script(ctx, buildWithOurs, dir, module+"@v"+version, pkg, edit, name, filepath.Join(bin, "drover-coordinator"))
	})
	return filepath.Join(dir, name), err
}

// PolicyEnforcer returns the path of kube-network-policies. bin holds Drover's programs.
func (c Cache) PolicyEnforcer(ctx context.Context, bin string) (string, error) {
	return c.buildWithOurs(ctx, bin, "netpol", PolicyEnforcerVersion, "sigs.k8s.io/kube-network-policies", "cmd", "")
}

const packFlannel = `cd "$1"
mkdir -p root/opt/bin root/usr/sbin root/usr/lib
cp "$2" root/opt/bin/flanneld
cp "$3/flannel" root/flannel
cp -a "$4"/lib* "$4/bin" root
cp -a "$4"/usr/lib/*-linux-gnu root/usr/lib
cp "$4/usr/sbin/nft" root/usr/sbin
cp -a "$5"/usr/lib/*-linux-gnu/xtables root/usr/lib/*-linux-gnu
cp "$5/usr/sbin/xtables-nft-multi" root/usr/sbin
for tool in iptables iptables-restore ip6tables ip6tables-restore; do ln -s xtables-nft-multi root/usr/sbin/$tool; done
ln -s busybox root/bin/cp
tar -C root -cf layer.tar .
rm -r root`

// Flannel returns an OCI layout with the image "flannel". It follows Machines.
func (c Cache) Flannel(ctx context.Context, bin string) (string, error) {
	// Two backends that the lab does not use need a C compiler and a cloud's SDK.
	const edit = `/backend\/\(udp\|tencentvpc\)"/d`
	daemon, daemonErr := c.buildWithOurs(ctx, bin, "flanneld", flannelVersion, "github.com/flannel-io/flannel", ".", edit)
	// The last release of the standard plugins that has Flannel's.
	plugin, pluginErr := c.GoInstall(ctx, "flannel-plugin", "0.9.1", "github.com/containernetworking/plugins/plugins/meta/flannel")
	parts, partsErr := c.parts(ctx)
	stock, stockErr := c.stock(ctx, "bookworm") // its iptables has to match the C library in parts
	if err := errors.Join(daemonErr, pluginErr, partsErr, stockErr); err != nil {
		return "", err
	}
	return c.Ensure("flannel-image-"+flannelVersion, func(dir string) error {
		if err := run.Script(ctx, packFlannel, dir, daemon, plugin, parts, stock); err != nil {
			return err
		}
		layer, readErr := os.ReadFile(filepath.Join(dir, "layer.tar"))
		images, layoutErr := layout.Write(dir, empty.Index)
		image, configErr := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
			&v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: []string{"PATH=/usr/sbin:/bin"}}, RootFS: v1.RootFS{Type: "layers"}})
		if err := errors.Join(readErr, layoutErr, configErr, os.Remove(filepath.Join(dir, "layer.tar"))); err != nil {
			return err
		}
		image, err := mutate.AppendLayers(image, static.NewLayer(layer, types.OCIUncompressedLayer))
		if err != nil {
			return err
		}
		return images.AppendImage(image, layout.WithAnnotations(map[string]string{ImageName: "flannel"}))
	})
}

const buildKernel = `mmdebstrap --quiet --variant=extract --include=linux-image-amd64,busybox-static bookworm "$1/all" ` + debianMirror + `
cd "$1"
mv all/boot/vmlinuz-* vmlinuz
version=$(ls all/lib/modules)
mkdir -p root/bin root/sbin root/lib/modules/$version
mv all/bin/busybox root/bin
ln -s /bin/busybox root/sbin/modprobe
(cd all/lib/modules/$version && cp -r --parents -t "$1/root/lib/modules/$version" kernel/arch/x86/crypto kernel/crypto kernel/lib \
	kernel/net/netfilter kernel/net/ipv4 kernel/net/ipv6 kernel/net/tls kernel/net/9p kernel/fs/9p kernel/fs/netfs kernel/fs/fscache \
	kernel/drivers/virtio kernel/drivers/net/wireguard kernel/drivers/net/bonding kernel/drivers/net/veth.ko)
root/bin/busybox depmod -b root $version
printf '%s\n' "$2" >root/init
chmod +x root/init
(cd root && find . | bin/busybox cpio -o -H newc) >initrd
rm -r all root`

// guestInit runs /mnt/run from the share "work", in the root file system of the share "root".
const guestInit = `#!/bin/busybox sh
/bin/busybox --install -s /bin
modprobe -a virtio_pci 9pnet_virtio 9p
mkdir /guest
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 root /guest
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 work /guest/mnt
mount -t proc proc /guest/proc
mount -t sysfs sysfs /guest/sys
mount -t devtmpfs dev /guest/dev
mount -t tmpfs tmp /guest/tmp
PATH=/usr/sbin:/usr/bin:/bin chroot /guest /bin/sh /mnt/run
echo "the guest's exit status is $?"
poweroff -f`

// DebianKernel returns a directory with Debian's vmlinuz for amd64, and an initrd that holds its modules for networking.
func (c Cache) DebianKernel(ctx context.Context) (string, error) {
	if err := c.HostPackages(ctx, map[string]string{"qemu-system-x86_64": "qemu-system-x86"}); err != nil {
		return "", err
	}
	return c.Ensure("debian-kernel", func(dir string) error { return run.Script(ctx, buildKernel, dir, guestInit) })
}
