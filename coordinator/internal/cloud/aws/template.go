package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

const (
	canonical    = "099720109477"
	ubuntuImages = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*"
)

type imageKey struct {
	name string
	arch api.Arch
}

func (r *region) describeImages(ctx context.Context, in *ec2.DescribeImagesInput) ([]types.Image, error) {
	return all(ctx, ec2.NewDescribeImagesPaginator(r.ec2, in), func(p *ec2.DescribeImagesOutput) []types.Image { return p.Images })
}

// image returns the newest that matches. Anybody can publish an image under any name, so a name finds only the account's own.
func (r *region) image(ctx context.Context, name string, arch api.Arch) (types.Image, error) {
	return r.images.Get(imageKey{name, arch}, func() (types.Image, error) {
		in := &ec2.DescribeImagesInput{Filters: []types.Filter{filter("architecture", architectures[arch]), filter("state", types.ImageStateAvailable)}}
		switch {
		case name == "":
			in.Owners, in.Filters = []string{canonical}, append(in.Filters, filter("name", ubuntuImages))
		case strings.HasPrefix(name, "ami-"):
			in.IncludeDeprecated, in.Filters = new(true), append(in.Filters, filter("image-id", name))
		default:
			in.Owners, in.Filters = []string{"self"}, append(in.Filters, filter("name", name))
		}
		found, err := r.describeImages(ctx, in)
		if len(found) == 0 {
			return types.Image{}, cmp.Or(err, fmt.Errorf("%w (in %s)", cloud.NoImage(cmp.Or(name, "Ubuntu 24.04"), arch), r.name))
		}
		return slices.MaxFunc(found, func(a, b types.Image) int {
			return cmp.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate))
		}), nil
	})
}

func rootDisk(image types.Image) types.EbsBlockDevice {
	for _, mapping := range image.BlockDeviceMappings {
		if mapping.Ebs != nil && aws.ToString(mapping.DeviceName) == aws.ToString(image.RootDeviceName) {
			return *mapping.Ebs
		}
	}
	return types.EbsBlockDevice{}
}

// keyPair returns the name of a key pair, importing a public key that the region does not hold yet.
func (r *region) keyPair(ctx context.Context, fleet api.FleetName, key api.SSHKey) (string, error) {
	name := string(key)
	if key.Public() != nil {
		name = r.cfg.FirewallName(fleet) + "-" + cloud.Digest(key.Line())
	}
	return r.keyPairs.Get(name, func() (string, error) {
		held, err := r.ec2.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: []types.Filter{filter("key-name", name)}})
		if err != nil || len(held.KeyPairs) > 0 {
			return name, err
		}
		if key.Public() == nil {
			return "", cloud.Invalid("%s has no key pair %q: name another, or give a public key", r.name, name)
		}
		_, err = r.ec2.ImportKeyPair(ctx, &ec2.ImportKeyPairInput{
			KeyName: &name, PublicKeyMaterial: []byte(key.Line()), TagSpecifications: tagging(r.cfg.FleetTags(fleet), types.ResourceTypeKeyPair),
		})
		if duplicate(err) {
			return name, nil
		}
		return name, err
	})
}

// Check requires all that the Fleet names in each of its regions, but for subnets, which belong to one.
func (d *Driver) Check(ctx context.Context, fleet *api.Fleet) error {
	var f cloud.Findings
	t := &fleet.Spec.Template
	f.Refuse(t.ServiceAccount != "", "serviceAccount", "only GCP has these: use instanceProfile")
	f.Refuse(len(t.SSHKeys) > 1, "sshKeys", "an EC2 instance takes one key: keep one, and add others in the user script")
	f.Refuse(len(t.SecurityGroups) > 4, "securityGroups", "an EC2 instance takes five, and one is Drover's: keep four")
	for i, key := range t.SSHKeys {
		f.Refuse(key.Public() != nil && !slices.Contains([]string{"ssh-rsa", "ssh-ed25519"}, key.Public().Type()),
			fmt.Sprintf("sshKeys[%d]", i), "EC2 takes only RSA and Ed25519 keys: give one of those")
	}
	var found []string
	for _, name := range fleet.Spec.Regions {
		r := d.in(name)
		offers, err := d.Offers(ctx, name, cloud.NeedsOf(fleet))
		if err != nil {
			return err
		}
		subnets, err := r.findSubnets(ctx, t.Subnets)
		if err != nil {
			return err
		}
		var vpcs []string
		for _, subnet := range subnets {
			found, vpcs = append(found, aws.ToString(subnet.SubnetId)), append(vpcs, aws.ToString(subnet.VpcId))
		}
		r.check(ctx, &f, fleet, cloud.Architectures(fleet, offers), slices.Compact(slices.Sorted(slices.Values(vpcs))))
	}
	for i, id := range t.Subnets {
		f.Refuse(!slices.Contains(found, id), fmt.Sprintf("subnets[%d]", i), fmt.Sprintf("the Fleet's regions have no subnet %q: give an ID such as subnet-0123abcd", id))
	}
	return f.Err()
}

func (r *region) check(ctx context.Context, f *cloud.Findings, fleet *api.Fleet, needed []api.Arch, vpcs []string) {
	t := &fleet.Spec.Template
	for _, arch := range needed {
		if image, err := r.image(ctx, t.Image, arch); f.Note("spec.template.image", err) {
			f.ImageFits(fleet, int(aws.ToInt32(rootDisk(image).VolumeSize)))
		}
	}
	for i, key := range t.SSHKeys {
		if key.Public() == nil {
			_, err := r.keyPair(ctx, fleet.Metadata.Name, key)
			f.Note(fmt.Sprintf("spec.template.sshKeys[%d]", i), err)
		}
	}
	for _, vpc := range vpcs {
		for i, name := range t.SecurityGroups {
			_, err := r.namedGroup(ctx, vpc, name)
			f.Note(fmt.Sprintf("spec.template.securityGroups[%d]", i), err)
		}
		for i, name := range fleet.Spec.Ingress.LoadBalancers {
			field := fmt.Sprintf("spec.ingress.loadBalancers[%d]", i)
			if group, err := r.targetGroup(ctx, name); f.Note(field, err) && aws.ToString(group.VpcId) != vpc {
				f.Add(field, "the target group is in %s, and the Fleet's machines in %s: name subnets of the first in spec.template.subnets", aws.ToString(group.VpcId), vpc)
			}
		}
	}
}
