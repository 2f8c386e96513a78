package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

const defaultImage = "ubuntu-24.04"

type imageKey struct {
	name string
	arch api.Arch
}

func (d *Driver) image(ctx context.Context, name string, arch api.Arch) (*hcloud.Image, error) {
	name = cmp.Or(name, defaultImage)
	return d.images.Get(imageKey{name, arch}, func() (*hcloud.Image, error) {
		theirs := hcloud.ArchitectureX86
		if arch == api.ARM64 {
			theirs = hcloud.ArchitectureARM
		}
		image, _, err := d.client.Image.GetForArchitecture(ctx, name, theirs)
		if err == nil && (image == nil || image.Architecture != theirs) {
			return nil, fmt.Errorf("%w: the project has no image %q for %s", cloud.ErrInvalid, name, arch)
		}
		return image, classify(err)
	})
}

func (d *Driver) sshKey(ctx context.Context, name string) (*hcloud.SSHKey, error) {
	return d.sshKeys.Get(name, func() (*hcloud.SSHKey, error) {
		key, _, err := d.client.SSHKey.Get(ctx, name)
		if err == nil && key == nil {
			return nil, fmt.Errorf("%w: the project has no SSH key %q", cloud.ErrInvalid, name)
		}
		return key, classify(err)
	})
}

// Check requires the Fleet's SSH keys, and its image for each architecture that it may buy.
func (d *Driver) Check(ctx context.Context, fleet *api.Fleet) error {
	var p api.Problems
	needed := map[api.Arch]bool{}
	for _, region := range fleet.Spec.Regions {
		offers, err := d.Offers(ctx, region)
		if err != nil {
			return err
		}
		for _, o := range fleet.Spec.Select(offers) {
			needed[o.Arch] = true
		}
	}
	for _, arch := range []api.Arch{api.AMD64, api.ARM64} {
		if !needed[arch] {
			continue
		}
		if _, err := d.image(ctx, fleet.Spec.Template.Image, arch); errors.Is(err, cloud.ErrInvalid) {
			p.Add("spec.template.image", "the project has no image %q for %s: name another, or rule that architecture out in spec.requirements",
				cmp.Or(fleet.Spec.Template.Image, defaultImage), arch)
		} else if err != nil {
			return err
		}
	}
	for i, name := range fleet.Spec.Template.SSHKeys {
		if _, err := d.sshKey(ctx, name); errors.Is(err, cloud.ErrInvalid) {
			p.Add(fmt.Sprintf("spec.template.sshKeys[%d]", i), "the project has no SSH key %q: add it in the Hetzner Console", name)
		} else if err != nil {
			return err
		}
	}
	return p.Err()
}
