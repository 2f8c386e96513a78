// Package platforms tells from an image's manifest which architectures it runs on.
package platforms

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"drover.dev/drover/pkg/api"
)

// ErrNoLinux is the error for an image that runs on no Linux node.
var ErrNoLinux = errors.New("it names no Linux platform")

// plainWord is an architecture that can go into a node selector.
var plainWord = regexp.MustCompile(`^[a-z0-9]{1,20}$`)

// Of returns an image's Linux architectures, sorted. For a single-platform image it fetches the configuration.
func Of(manifest *remote.Descriptor) (archs []api.Arch, err error) {
	platforms, err := listed(manifest)
	if err != nil {
		return nil, err
	}
	for _, p := range platforms {
		if p != nil && p.OS == "linux" && plainWord.MatchString(p.Architecture) {
			archs = append(archs, api.Arch(p.Architecture))
		}
	}
	if archs == nil {
		return nil, ErrNoLinux
	}
	slices.Sort(archs)
	return slices.Compact(archs), nil
}

func listed(manifest *remote.Descriptor) (platforms []*v1.Platform, err error) {
	if !manifest.MediaType.IsIndex() {
		image, err := manifest.Image()
		if err != nil {
			return nil, err
		}
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		return []*v1.Platform{config.Platform()}, nil
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(manifest.Manifest))
	if err != nil {
		return nil, err
	}
	for _, entry := range index.Manifests {
		platforms = append(platforms, entry.Platform)
	}
	return platforms, nil
}
