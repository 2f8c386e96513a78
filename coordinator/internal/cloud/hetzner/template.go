package hetzner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/crypto/ssh"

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
			return nil, cloud.NoImage(name, arch)
		}
		return image, classify(err)
	})
}

// named looks up something that the operator has made, by its name or ID.
func named[K ~string, V any](ctx context.Context, memo *cloud.Memo[K, *V], kind string, name K,
	get func(context.Context, string) (*V, *hcloud.Response, error),
) (*V, error) {
	return memo.Get(name, func() (*V, error) {
		found, _, err := get(ctx, string(name))
		if err == nil && found == nil {
			return nil, cloud.Invalid("the project has no %s %q: make it in the Hetzner Console, or name another", kind, name)
		}
		return found, classify(err)
	})
}

// sshKey uploads a public key that the project does not hold yet.
func (d *Driver) sshKey(ctx context.Context, fleet api.FleetName, key api.SSHKey) (*hcloud.SSHKey, error) {
	if key.Public() == nil {
		return named(ctx, &d.sshKeys, "SSH key", key, d.client.SSHKey.Get)
	}
	return d.sshKeys.Get(key, func() (*hcloud.SSHKey, error) {
		fingerprint := ssh.FingerprintLegacyMD5(key.Public())
		held, _, err := d.client.SSHKey.GetByFingerprint(ctx, fingerprint)
		if err == nil && held == nil {
			held, _, err = d.client.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{
				Name: d.cfg.FirewallName(fleet) + "-" + fingerprint, PublicKey: key.Line(), Labels: d.cfg.FleetTags(fleet),
			})
		}
		return held, classify(err)
	})
}

func (d *Driver) applyTemplate(ctx context.Context, m *api.Machine, opts *hcloud.ServerCreateOpts) error {
	for _, key := range m.Template.SSHKeys {
		held, err := d.sshKey(ctx, m.Fleet, key)
		if err != nil {
			return err
		}
		opts.SSHKeys = append(opts.SSHKeys, held)
	}
	for _, name := range m.Template.Subnets {
		network, err := named(ctx, &d.networks, "network", name, d.client.Network.Get)
		if err != nil {
			return err
		}
		opts.Networks = append(opts.Networks, network)
	}
	own, err := d.firewall(ctx, m.Fleet)
	if err != nil {
		return err
	}
	opts.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *own}}
	for _, name := range m.Template.SecurityGroups {
		firewall, err := named(ctx, &d.firewalls, "firewall", name, d.client.Firewall.Get)
		if err != nil {
			return err
		}
		opts.Firewalls = append(opts.Firewalls, &hcloud.ServerCreateFirewall{Firewall: *firewall})
	}
	return nil
}

// Check requires all that the Fleet names, and its image for each architecture that it may buy.
func (d *Driver) Check(ctx context.Context, fleet *api.Fleet) error {
	var f cloud.Findings
	t := &fleet.Spec.Template
	f.Refuse(t.DiskType != "", "diskType", "Hetzner has one kind of boot disk: leave this out")
	f.Refuse(t.SingleThreaded(), "multithreading", "Hetzner cannot turn it off: leave this out")
	f.Refuse(t.InstanceProfile != "", "instanceProfile", "only AWS has these: leave this out")
	f.Refuse(t.ServiceAccount != "", "serviceAccount", "only GCP has these: leave this out")
	f.Refuse(t.MetadataAccess == api.MetadataForHost, "metadataAccess", "Hetzner cannot keep pods from its metadata service: leave this out, and use a NetworkPolicy")
	offers, err := cloud.OffersFor(ctx, d, fleet)
	if err != nil {
		return err
	}
	for _, arch := range cloud.Architectures(fleet, offers) {
		_, err := d.image(ctx, t.Image, arch)
		f.Note("spec.template.image", err)
	}
	for i, key := range t.SSHKeys {
		if key.Public() == nil {
			_, err := d.sshKey(ctx, fleet.Metadata.Name, key)
			f.Note(fmt.Sprintf("spec.template.sshKeys[%d]", i), err)
		}
	}
	for i, name := range t.Subnets {
		_, err := named(ctx, &d.networks, "network", name, d.client.Network.Get)
		f.Note(fmt.Sprintf("spec.template.subnets[%d]", i), err)
	}
	for i, name := range t.SecurityGroups {
		_, err := named(ctx, &d.firewalls, "firewall", name, d.client.Firewall.Get)
		f.Note(fmt.Sprintf("spec.template.securityGroups[%d]", i), err)
	}
	for i, name := range fleet.Spec.Ingress.LoadBalancers {
		_, err := d.balancer(ctx, name)
		f.Note(fmt.Sprintf("spec.ingress.loadBalancers[%d]", i), err)
	}
	return f.Err()
}
