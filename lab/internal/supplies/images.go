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

// ImageName is the annotation that names an image in the OCI layout of Machines.Images.
const ImageName = "org.opencontainers.image.ref.name"

const packBase = `cd "$1"
mkdir -p busybox/bin busybox/tmp libs/usr/sbin libs/usr/lib
chmod 1777 busybox/tmp
cp "$2/bin/busybox" busybox/bin
for applet in $(busybox/bin/busybox --list); do [ -e "busybox/bin/$applet" ] || ln -s busybox "busybox/bin/$applet"; done
cp -a "$2"/lib* libs
cp -a "$2"/usr/lib/*-linux-gnu libs/usr/lib
cp "$2/usr/sbin/nft" libs/usr/sbin
tar -C busybox -cf busybox.tar .
tar -C libs -cf libs.tar .`

// buildImages writes an OCI layout. The layers are not compressed, which on two cores is the faster way.
func buildImages(ctx context.Context, dir, parts, kubernetes, etcd, coreDNS string) error {
	work := filepath.Join(dir, "work")
	defer os.RemoveAll(work) //nolint:errcheck // only scratch files
	images, err := layout.Write(dir, empty.Index)
	if err := errors.Join(err, os.Mkdir(work, 0o755), run.Script(ctx, packBase, work, parts)); err != nil {
		return err
	}
	add := func(name string, config v1.Config, tars ...string) error {
		config.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/bin"}
		image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
			&v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
		for _, tar := range tars {
			data, readErr := os.ReadFile(filepath.Join(work, tar+".tar"))
			if err = errors.Join(err, readErr); err != nil {
				return err
			}
			image, err = mutate.AppendLayers(image, static.NewLayer(data, types.OCIUncompressedLayer))
		}
		if err != nil {
			return err
		}
		return images.AppendImage(image, layout.WithAnnotations(map[string]string{ImageName: name}))
	}
	err = errors.Join(add("busybox", v1.Config{Cmd: []string{"sh"}}, "busybox"), add("pause", v1.Config{Entrypoint: []string{"sleep", "inf"}}, "busybox"))
	programs := []string{etcd, coreDNS}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		programs = append(programs, filepath.Join(kubernetes, name))
	}
	for _, program := range programs {
		name := filepath.Base(program)
		err = errors.Join(err,
			run.Command(ctx, "tar", "-C", filepath.Dir(program), "--transform", "s,^,usr/local/bin/,", "-cf", filepath.Join(work, name+".tar"), name),
			add(name, v1.Config{Entrypoint: []string{name}}, "libs", name))
	}
	return err
}
