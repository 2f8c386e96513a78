package gcp

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"

	"google.golang.org/api/compute/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Create relies on names being unique in a zone. Unlike a request ID, a name never expires and never replays a failure.
func (d *Driver) Create(ctx context.Context, launch cloud.Launch) (cloud.Server, error) {
	m := launch.Machine
	instance, err := d.instanceFor(ctx, launch)
	if err != nil {
		return cloud.Server{}, err
	}
	err = d.change(ctx, d.compute.Instances.Insert(d.project, string(m.Zone), instance).Context(ctx).Do)
	if errors.Is(err, cloud.ErrInvalid) {
		// Somebody may have deleted what we remember.
		d.images.Clear()
		d.subnets.Clear()
	}
	if err != nil && !exists(err) {
		return cloud.Server{}, err
	}
	for tries := 1; ; tries++ {
		instance, err := d.instance(ctx, m.Zone, string(m.Name))
		switch {
		case err != nil:
			return cloud.Server{}, cloud.Unsure("look up instance "+string(m.Name), err)
		case tagsOf(instance.Labels)[cloud.TagMachine] != string(m.ID):
			return cloud.Server{}, cloud.Invalid("the name %s belongs to an instance that is not ours", m.Name)
		case instance.Status == "STOPPING":
			return cloud.Server{}, fmt.Errorf("the last instance of %s is still going away", m.Name)
		// One that an earlier call is still starting may yet find its zone sold out.
		case !slices.Contains([]string{"PENDING", "PROVISIONING", "STAGING"}, instance.Status):
			return convert(instance, m.Region), nil
		case !wake.Sleep(ctx, waitPause.After(tries)):
			return cloud.Server{}, ctx.Err()
		}
	}
}

func (d *Driver) instance(ctx context.Context, zone api.Zone, nameOrID string) (*compute.Instance, error) {
	return call(ctx, &d.reads, d.compute.Instances.Get(d.project, string(zone), nameOrID).Context(ctx).Do)
}

// List asks zone by zone: the list of all zones leaves out one that cannot be reached.
func (d *Driver) List(ctx context.Context, regions []api.Region) (servers []cloud.Server, err error) {
	for _, region := range regions {
		zones, err := d.zonesOf(ctx, region)
		if err != nil {
			return nil, err
		}
		for _, zone := range zones {
			pages := d.compute.Instances.List(d.project, string(zone)).Filter(d.ours()).Pages
			instances, err := all(ctx, d, pages, func(page *compute.InstanceList) []*compute.Instance { return page.Items })
			if err != nil {
				return nil, err
			}
			for _, instance := range instances {
				servers = append(servers, convert(instance, region))
			}
		}
	}
	return servers, nil
}

// Delete goes by the instance's number, so that a late call cannot hit a later server of the same name.
func (d *Driver) Delete(ctx context.Context, server cloud.Server) error {
	return unlessGone(d.change(ctx, d.compute.Instances.Delete(d.project, string(server.Zone), string(server.ID)).Context(ctx).Do))
}

func convert(i *compute.Instance, region api.Region) cloud.Server {
	server := cloud.Server{
		ID: api.ServerID(strconv.FormatUint(i.Id, 10)), CreatedAt: timeOf(i.CreationTimestamp),
		Machine: api.MachineID(tagsOf(i.Labels)[cloud.TagMachine]), Region: region, Zone: api.Zone(path.Base(i.Zone)),
	}
	if len(i.NetworkInterfaces) > 0 {
		server.PrivateIP, _ = netip.ParseAddr(i.NetworkInterfaces[0].NetworkIP)
		for _, access := range i.NetworkInterfaces[0].AccessConfigs {
			server.PublicIP, _ = netip.ParseAddr(access.NatIP)
		}
	}
	return server
}
