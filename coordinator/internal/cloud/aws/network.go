package aws

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// findSubnets returns those of the subnets that are in the region, or with none named those of the default VPC.
func (r *region) findSubnets(ctx context.Context, ids []string) ([]types.Subnet, error) {
	return r.subnets.Get(strings.Join(ids, " "), func() ([]types.Subnet, error) {
		wanted, lack := filter("subnet-id", ids...), "none of these subnets is in %s: name one there, or take the region out"
		if len(ids) == 0 {
			wanted, lack = filter("default-for-az", "true"), "%s has no default VPC: name subnets here"
		}
		pages := ec2.NewDescribeSubnetsPaginator(r.ec2, &ec2.DescribeSubnetsInput{Filters: []types.Filter{wanted}})
		subnets, err := all(ctx, pages, func(p *ec2.DescribeSubnetsOutput) []types.Subnet { return p.Subnets })
		if err == nil && len(subnets) == 0 {
			return nil, cloud.Refusal("spec.template.subnets", lack, r.name)
		}
		slices.SortFunc(subnets, func(a, b types.Subnet) int { return cmp.Compare(aws.ToString(a.SubnetId), aws.ToString(b.SubnetId)) })
		return subnets, err
	})
}

func (r *region) zones(ctx context.Context, ids []string) (zones []api.Zone, err error) {
	subnets, err := r.findSubnets(ctx, ids)
	for _, subnet := range subnets {
		zones = append(zones, api.Zone(aws.ToString(subnet.AvailabilityZone)))
	}
	slices.Sort(zones)
	return slices.Compact(zones), err
}

// subnetOf spreads machines over the subnets of their zone, and gives one machine the same each time.
func (r *region) subnetOf(ctx context.Context, m *api.Machine) (types.Subnet, error) {
	subnets, err := r.findSubnets(ctx, m.Template.Subnets)
	subnets = slices.DeleteFunc(slices.Clone(subnets), func(s types.Subnet) bool { return aws.ToString(s.AvailabilityZone) != string(m.Zone) })
	if len(subnets) == 0 {
		return types.Subnet{}, cmp.Or(err, cloud.Invalid("the Fleet has no subnet in %s", m.Zone))
	}
	return subnets[int(crc32.ChecksumIEEE([]byte(m.ID)))%len(subnets)], nil
}

func (r *region) networkCard(ctx context.Context, m *api.Machine) (card types.InstanceNetworkInterfaceSpecification, err error) {
	subnet, err := r.subnetOf(ctx, m)
	if err != nil {
		return card, err
	}
	own, err := r.fleetGroup(ctx, aws.ToString(subnet.VpcId), m.Fleet)
	if err != nil {
		return card, err
	}
	card = types.InstanceNetworkInterfaceSpecification{
		DeviceIndex: new(int32(0)), SubnetId: subnet.SubnetId, Groups: []string{own}, AssociatePublicIpAddress: new(true), DeleteOnTermination: new(true),
	}
	for _, name := range m.Template.SecurityGroups {
		id, err := r.namedGroup(ctx, aws.ToString(subnet.VpcId), name)
		if err != nil {
			return card, err
		}
		card.Groups = append(card.Groups, id)
	}
	return card, nil
}
