package aws

import (
	"context"
	"errors"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"drover.dev/drover/coordinator/internal/cloud"
)

func (r *region) targetGroup(ctx context.Context, name string) (types.TargetGroup, error) {
	return r.balancers.Get(name, func() (group types.TargetGroup, err error) {
		in := &elb.DescribeTargetGroupsInput{Names: []string{name}}
		if strings.HasPrefix(name, "arn:") {
			in = &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{name}}
		}
		out, err := r.elb.DescribeTargetGroups(ctx, in)
		switch {
		case errors.Is(err, cloud.ErrInvalid) || err == nil && len(out.TargetGroups) == 0:
			return group, cloud.Invalid("%s has no target group %q: make it, or name another", r.name, name)
		case err != nil:
			return group, err
		case out.TargetGroups[0].TargetType != types.TargetTypeEnumInstance:
			return group, cloud.Invalid("target group %q takes targets of type %s: use one of type instance", name, out.TargetGroups[0].TargetType)
		}
		return out.TargetGroups[0], nil
	})
}

// Attach registers the instance, at the target group's own port.
func (d *Driver) Attach(ctx context.Context, server cloud.Server, name string) error {
	r := d.in(server.Region)
	group, err := r.targetGroup(ctx, name)
	if err != nil {
		return err
	}
	_, err = r.elb.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: group.TargetGroupArn, Targets: []types.TargetDescription{{Id: new(string(server.ID))}}})
	if notFound(err) {
		r.balancers.Forget(name)
	}
	return err
}

// Detach does not wait out the group's deregistration delay: that is for open connections, which the drain ends anyway.
func (d *Driver) Detach(ctx context.Context, server cloud.Server, name string) error {
	r := d.in(server.Region)
	group, err := r.targetGroup(ctx, name)
	if errors.Is(err, cloud.ErrInvalid) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = r.elb.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: group.TargetGroupArn, Targets: []types.TargetDescription{{Id: new(string(server.ID))}}})
	if codeOf(err) == "InvalidTarget" {
		return nil
	}
	return unlessGone(err)
}
