package aws

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

type groupKey struct{ vpc, name string }

// rule lets one source reach one range of ports.
type rule struct {
	protocol string
	from, to int32
	source   string
}

func (r *region) rules(ports []api.Port) (rules []rule) {
	for _, port := range r.cfg.Rules(ports) {
		for _, source := range port.From {
			rules = append(rules, rule{strings.ToLower(string(port.Protocol)), int32(port.Port), int32(port.EndPort), source}) //nolint:gosec // validated
		}
	}
	return rules
}

func rulesOf(group types.SecurityGroup) (rules []rule) {
	for _, p := range group.IpPermissions {
		for _, source := range p.IpRanges {
			rules = append(rules, rule{aws.ToString(p.IpProtocol), aws.ToInt32(p.FromPort), aws.ToInt32(p.ToPort), aws.ToString(source.CidrIp)})
		}
	}
	return rules
}

// beyond returns the rules that the others lack.
func beyond(rules, others []rule) (permissions []types.IpPermission) {
	for _, r := range rules {
		if !slices.Contains(others, r) {
			permissions = append(permissions, types.IpPermission{IpProtocol: &r.protocol, FromPort: &r.from, ToPort: &r.to, IpRanges: []types.IpRange{{CidrIp: &r.source}}})
		}
	}
	return permissions
}

func (r *region) describeGroups(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	pages := ec2.NewDescribeSecurityGroupsPaginator(r.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters})
	return all(ctx, pages, func(p *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return p.SecurityGroups })
}

// namedGroup returns the ID of one of the operator's security groups.
func (r *region) namedGroup(ctx context.Context, vpc, name string) (string, error) {
	return r.groups.Get(groupKey{vpc, name}, func() (string, error) {
		by := "group-name"
		if strings.HasPrefix(name, "sg-") {
			by = "group-id"
		}
		found, err := r.describeGroups(ctx, filter("vpc-id", vpc), filter(by, name))
		if len(found) == 0 {
			return "", cmp.Or(err, cloud.Invalid("%s in %s has no security group %q: name another", vpc, r.name, name))
		}
		return aws.ToString(found[0].GroupId), nil
	})
}

// fleetGroup returns the ID of the Fleet's security group, which lets in WireGuard at least.
func (r *region) fleetGroup(ctx context.Context, vpc string, fleet api.FleetName) (string, error) {
	return r.groups.Get(groupKey{vpc, r.cfg.FirewallName(fleet)}, func() (string, error) {
		group, err := r.allow(ctx, vpc, fleet, r.rules(nil))
		return aws.ToString(group.GroupId), err
	})
}

// allow makes the Fleet's security group if need be, adds the rules that it lacks, and returns it as it was before.
func (r *region) allow(ctx context.Context, vpc string, fleet api.FleetName, rules []rule) (group types.SecurityGroup, err error) {
	name := r.cfg.FirewallName(fleet)
	found, err := r.describeGroups(ctx, filter("vpc-id", vpc), filter("group-name", name))
	if err != nil {
		return group, err
	}
	if len(found) > 0 {
		group = found[0]
	} else {
		made, err := r.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
			GroupName: &name, VpcId: &vpc, Description: new("Drover Fleet " + string(fleet)),
			TagSpecifications: tagging(r.cfg.FleetTags(fleet), types.ResourceTypeSecurityGroup),
		})
		if err != nil {
			return group, err
		}
		group.GroupId = made.GroupId
	}
	if missing := beyond(rules, rulesOf(group)); len(missing) > 0 {
		_, err = r.ec2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: group.GroupId, IpPermissions: missing})
	}
	return group, err
}

// OpenPorts adds rules before it takes any away, so that traffic which stays allowed is never cut.
func (d *Driver) OpenPorts(ctx context.Context, m *api.Machine, ports []api.Port) error {
	r := d.in(m.Region)
	subnet, err := r.subnetOf(ctx, m)
	if err != nil {
		return err
	}
	wanted := r.rules(ports)
	group, err := r.allow(ctx, aws.ToString(subnet.VpcId), m.Fleet, wanted)
	if extra := beyond(rulesOf(group), wanted); err == nil && len(extra) > 0 {
		_, err = r.ec2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: group.GroupId, IpPermissions: extra})
	}
	return err
}

// Release looks in every region, as the Fleet may have had others before.
func (d *Driver) Release(ctx context.Context, fleet *api.Fleet) error {
	regions, err := d.Regions(ctx)
	if err != nil {
		return err
	}
	var each errgroup.Group
	for _, name := range regions {
		each.Go(func() error {
			err := d.in(name).release(ctx, fleet.Metadata.Name)
			if errors.Is(err, cloud.ErrDenied) && !slices.Contains(fleet.Spec.Regions, name) {
				return nil // an organisation may forbid whole regions
			}
			return err
		})
	}
	return each.Wait()
}

func (r *region) release(ctx context.Context, fleet api.FleetName) error {
	defer r.forget()
	made := r.ours(filter("tag:"+cloud.TagFleet, fleet))
	keys, err := r.ec2.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: made})
	if err != nil {
		return err
	}
	groups, err := r.describeGroups(ctx, made...)
	for _, key := range keys.KeyPairs {
		_, failure := r.ec2.DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyName: key.KeyName})
		err = errors.Join(err, unlessGone(failure))
	}
	for _, group := range groups {
		_, failure := r.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group.GroupId})
		err = errors.Join(err, unlessGone(failure))
	}
	return err
}
