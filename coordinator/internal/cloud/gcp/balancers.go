package gcp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// zonesWith returns the zones that have all the instance groups. A group is in one zone, so each needs its own of the name.
func (d *Driver) zonesWith(ctx context.Context, region api.Region, groups []string) (with []api.Zone, err error) {
	zones, err := d.zonesOf(ctx, region)
	if err != nil {
		return nil, err
	}
	for _, zone := range zones {
		has := true
		for _, group := range groups {
			_, err := call(ctx, &d.reads, d.compute.InstanceGroups.Get(d.project, string(zone), group).Context(ctx).Do)
			if has = has && err == nil; err != nil && !errors.Is(err, cloud.ErrInvalid) {
				return nil, err
			}
		}
		if has {
			with = append(with, zone)
		}
	}
	if len(with) == 0 && len(groups) > 0 {
		return nil, cloud.Refusal("spec.ingress.loadBalancers", "no zone of %s has an instance group called %s: make an unmanaged one in each zone that the Fleet is to use",
			region, strings.Join(groups, " and one called "))
	}
	return with, nil
}

// membership returns the server as a group names it, and whether it is in the group.
func (d *Driver) membership(ctx context.Context, server cloud.Server, group string) (member []*compute.InstanceReference, in bool, err error) {
	instance, err := d.instance(ctx, server.Zone, string(server.ID))
	if err != nil {
		return nil, false, err
	}
	pages := d.compute.InstanceGroups.ListInstances(d.project, string(server.Zone), group, &compute.InstanceGroupsListInstancesRequest{InstanceState: "ALL"}).Pages
	members, err := all(ctx, d, pages, func(page *compute.InstanceGroupsListInstances) []*compute.InstanceWithNamedPorts { return page.Items })
	in = slices.ContainsFunc(members, func(m *compute.InstanceWithNamedPorts) bool { return strings.HasSuffix(m.Instance, "/"+instance.Name) })
	return []*compute.InstanceReference{{Instance: instance.SelfLink}}, in, err
}

// Attach adds the instance to the group of that name in its zone.
func (d *Driver) Attach(ctx context.Context, server cloud.Server, group string) error {
	member, in, err := d.membership(ctx, server, group)
	if err != nil || in {
		return err
	}
	request := &compute.InstanceGroupsAddInstancesRequest{Instances: member}
	return d.change(ctx, d.compute.InstanceGroups.AddInstances(d.project, string(server.Zone), group, request).Context(ctx).Do)
}

// Detach takes as long as the backend service lets connections drain.
func (d *Driver) Detach(ctx context.Context, server cloud.Server, group string) error {
	member, in, err := d.membership(ctx, server, group)
	if err != nil || !in {
		return unlessGone(err)
	}
	request := &compute.InstanceGroupsRemoveInstancesRequest{Instances: member}
	return unlessGone(d.change(ctx, d.compute.InstanceGroups.RemoveInstances(d.project, string(server.Zone), group, request).Context(ctx).Do))
}
