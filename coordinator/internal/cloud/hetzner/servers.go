package hetzner

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// Create relies on server names being unique in a project: Hetzner has no idempotency key.
func (d *Driver) Create(ctx context.Context, launch cloud.Launch) (cloud.Server, error) {
	result, err := d.order(ctx, launch)
	if errors.Is(err, cloud.ErrInvalid) {
		// Somebody may have deleted what we remember.
		d.forget()
		result, err = d.order(ctx, launch)
	}
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		return d.adopt(ctx, launch.Machine)
	}
	if err != nil {
		return cloud.Server{}, err
	}
	server := convert(result.Server)
	err = d.actions.wait(ctx, result.Action)
	if failure, ok := errors.AsType[hcloud.ActionError](err); ok {
		// Only once what is left of the server has gone is it true that nothing was made.
		if err := d.Delete(ctx, server); err != nil {
			return cloud.Server{}, cloud.Unsure(failure.Error()+", and the server is still there", err)
		}
		return cloud.Server{}, fmt.Errorf("%w: %w", cloud.ErrNoStock, failure)
	}
	if err == nil && len(launch.Machine.Template.Subnets) > 0 {
		// The private address is given out after the first answer.
		return d.adopt(ctx, launch.Machine)
	}
	return server, err
}

func (d *Driver) forget() {
	d.firewalls.Clear()
	d.images.Clear()
	d.sshKeys.Clear()
	d.networks.Clear()
}

func (d *Driver) order(ctx context.Context, launch cloud.Launch) (result hcloud.ServerCreateResult, err error) {
	m := launch.Machine
	opts := hcloud.ServerCreateOpts{
		Name: string(m.Name), UserData: launch.UserData, Labels: d.cfg.ServerTags(m), Image: &hcloud.Image{},
		ServerType: &hcloud.ServerType{Name: string(m.InstanceType)}, Location: &hcloud.Location{Name: string(m.Region)},
	}
	if launch.Snapshot != "" {
		opts.Image.ID, err = parseID(launch.Snapshot)
	} else {
		opts.Image, err = d.image(ctx, m.Template.Image, m.Arch)
	}
	if err == nil {
		err = d.applyTemplate(ctx, m, &opts)
	}
	if err != nil {
		return result, err
	}
	result, _, err = d.client.Server.Create(ctx, opts)
	return result, classify(err)
}

func (d *Driver) adopt(ctx context.Context, m *api.Machine) (cloud.Server, error) {
	server, _, err := d.client.Server.GetByName(ctx, string(m.Name))
	switch {
	case err != nil:
		return cloud.Server{}, cloud.Unsure("look up server "+string(m.Name), err)
	case server == nil:
		return cloud.Server{}, fmt.Errorf("server %s exists but is not listed yet", m.Name)
	case server.Labels[cloud.TagMachine] != string(m.ID):
		return cloud.Server{}, fmt.Errorf("%w: the name %s belongs to a server that is not ours", cloud.ErrInvalid, m.Name)
	case server.Status == hcloud.ServerStatusDeleting:
		return cloud.Server{}, fmt.Errorf("the last server of %s is still being deleted", m.Name)
	}
	return convert(server), nil
}

// List returns the cluster's servers in the given locations.
func (d *Driver) List(ctx context.Context, regions []api.Region) ([]cloud.Server, error) {
	all, err := d.client.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: d.ours()})
	if err != nil {
		return nil, classify(err)
	}
	var servers []cloud.Server
	for _, s := range all {
		if server := convert(s); slices.Contains(regions, server.Region) {
			servers = append(servers, server)
		}
	}
	return servers, nil
}

// Delete waits for the delete action, which can fail after it was accepted.
func (d *Driver) Delete(ctx context.Context, server cloud.Server) error {
	id, err := parseID(server.ID)
	if err != nil {
		return err
	}
	result, _, err := d.client.Server.DeleteWithResult(ctx, &hcloud.Server{ID: id})
	if err != nil {
		return unlessGone(err)
	}
	return d.actions.wait(ctx, result.Action)
}

func convert(s *hcloud.Server) cloud.Server {
	public, _ := netip.AddrFromSlice(s.PublicNet.IPv4.IP.To4())
	var private netip.Addr
	if len(s.PrivateNet) > 0 {
		private, _ = netip.AddrFromSlice(s.PrivateNet[0].IP.To4())
	}
	return cloud.Server{
		ID: api.ServerID(strconv.FormatInt(s.ID, 10)), PublicIP: public, PrivateIP: private, CreatedAt: s.Created,
		Machine: api.MachineID(s.Labels[cloud.TagMachine]), Region: api.Region(s.Location.Name), Zone: api.Zone(s.Location.Name),
	}
}
