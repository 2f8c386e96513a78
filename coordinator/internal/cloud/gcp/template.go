package gcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

const (
	ubuntuFamily   = "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-"
	onlyPublicKeys = "GCP holds no SSH keys by name: give the line of a .pub file"
)

var imagePath = regexp.MustCompile(`^(?:(?:https://[^ ]*/)?projects/([^/]+)/global/images/)?(family/)?([^/]+)$`)

type imageKey struct {
	name string
	arch api.Arch
}

func (d *Driver) image(ctx context.Context, name string, arch api.Arch) (*compute.Image, error) {
	name = cmp.Or(name, ubuntuFamily+string(arch))
	return d.images.Get(imageKey{name, arch}, func() (*compute.Image, error) {
		parts := imagePath.FindStringSubmatch(name)
		if parts == nil {
			return nil, cloud.Invalid("%q is not an image: write NAME or family/NAME, after projects/PROJECT/global/images/ for another project's", name)
		}
		project := cmp.Or(parts[1], d.project)
		get := d.compute.Images.Get(project, parts[3]).Context(ctx).Do
		if parts[2] != "" {
			get = d.compute.Images.GetFromFamily(project, parts[3]).Context(ctx).Do
		}
		image, err := call(ctx, &d.reads, get)
		if errors.Is(err, cloud.ErrInvalid) || err == nil && archOf(image.Architecture) != arch {
			return nil, cloud.NoImage(name, arch)
		}
		return image, err
	})
}

type subnetKey struct {
	region api.Region
	name   string
}

// subnet returns nil if the region has none of that name.
func (d *Driver) subnet(ctx context.Context, region api.Region, name string) (*compute.Subnetwork, error) {
	subnet, err := d.subnets.Get(subnetKey{region, name}, func() (*compute.Subnetwork, error) {
		return call(ctx, &d.reads, d.compute.Subnetworks.Get(d.project, string(region), name).Context(ctx).Do)
	})
	if errors.Is(err, cloud.ErrInvalid) {
		return nil, nil
	}
	return subnet, err
}

// subnetIn returns the one of a Fleet's subnetworks that is in a region. Each spans all the zones there.
func (d *Driver) subnetIn(ctx context.Context, region api.Region, names []string) (*compute.Subnetwork, error) {
	if len(names) == 0 {
		names = []string{"default"}
	}
	for _, name := range names {
		if subnet, err := d.subnet(ctx, region, name); subnet != nil || err != nil {
			return subnet, err
		}
	}
	return nil, cloud.Invalid("%s has no subnetwork called %s: name one that is there", region, strings.Join(names, " or "))
}

// Check requires all that the Fleet names, and its image for each architecture that it may buy.
func (d *Driver) Check(ctx context.Context, fleet *api.Fleet) error {
	var f cloud.Findings
	t := &fleet.Spec.Template
	f.Refuse(t.InstanceProfile != "", "instanceProfile", "only AWS has these: use serviceAccount")
	f.Refuse(t.ServiceAccount != "" && !strings.Contains(t.ServiceAccount, "@"), "serviceAccount", "give its address, such as nodes@"+d.project+".iam.gserviceaccount.com")
	f.Refuse(t.MetadataAccess == api.MetadataForHost, "metadataAccess", "GCP cannot keep pods from its metadata service: leave this out, and use a NetworkPolicy")
	for i, key := range t.SSHKeys {
		f.Refuse(key.Public() == nil, fmt.Sprintf("sshKeys[%d]", i), onlyPublicKeys)
	}
	for i, tag := range t.SecurityGroups {
		f.Refuse(len(validation.IsDNS1035Label(tag)) > 0, fmt.Sprintf("securityGroups[%d]", i), "on GCP this is a network tag: use lower-case letters, digits and dashes")
	}
	offers, err := cloud.OffersFor(ctx, d, fleet)
	if err != nil {
		return err
	}
	var used []string
	for _, region := range fleet.Spec.Regions {
		if subnet, err := d.subnetIn(ctx, region, t.Subnets); f.Note("spec.template.subnets", err) {
			used = append(used, subnet.Name)
		}
	}
	for i, name := range t.Subnets {
		f.Refuse(len(used) == len(fleet.Spec.Regions) && !slices.Contains(used, name), fmt.Sprintf("subnets[%d]", i),
			"no machine would use it: name one subnetwork for each region, as one spans all its zones")
	}
	for _, arch := range cloud.Architectures(fleet, offers) {
		if image, err := d.image(ctx, t.Image, arch); f.Note("spec.template.image", err) {
			f.ImageFits(fleet, int(image.DiskSizeGb))
		}
	}
	return f.Err()
}
