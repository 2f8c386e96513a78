// Command image packs the coordinator and the agent's debs from dist/ into a container image, with no daemon and no
// base image.
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/spf13/cobra"

	"drover.dev/drover/pkg/command"
)

const (
	program = "usr/bin/drover-coordinator"
	roots   = "etc/ssl/certs/ca-certificates.crt"
)

type options struct{ arch, tag, output, roots string }

func main() {
	var o options
	root := &cobra.Command{Use: "image", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return build(o) }}
	root.Flags().StringVar(&o.arch, "arch", "amd64", "amd64 or arm64")
	root.Flags().StringVar(&o.tag, "tag", "", "the image's name")
	root.Flags().StringVar(&o.output, "output", "", "the archive to write")
	root.Flags().StringVar(&o.roots, "roots", "/"+roots, "the authorities by which the coordinator is to trust the clouds")
	os.Exit(command.Run(root))
}

func build(o options) error {
	tag, err := name.NewTag(o.tag)
	if err != nil {
		return err
	}
	sources := map[string]string{program: filepath.Join("dist", o.arch, "drover-coordinator"), roots: o.roots}
	debs, _ := filepath.Glob("dist/drover-agent_*.deb") // the pattern is sound
	if len(debs) == 0 {
		return errors.New("dist/ holds no package of the agent: run `make deb` first")
	}
	for _, deb := range debs {
		sources["usr/share/drover/packages/"+filepath.Base(deb)] = deb
	}
	layer, err := pack(sources)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: o.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + program}, Cmd: []string{"run"}, Env: []string{"PATH=/usr/bin"}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(o.output, tag, image)
}

// pack gives no file a time or an owner, so that the same files make the same image.
func pack(sources map[string]string) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, path := range slices.Sorted(maps.Keys(sources)) {
		data, err := os.ReadFile(sources[path])
		if err != nil {
			return nil, fmt.Errorf("the image's /%s: %w", path, err)
		}
		header := &tar.Header{Name: path, Size: int64(len(data)), Mode: 0o644}
		if path == program {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(data); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil })
}
