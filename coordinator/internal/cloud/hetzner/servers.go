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
	opts, err := d.createOptions(ctx, launch)
	if err != nil {
		return cloud.Server{}, err
	}
	result, _, err := d.client.Server.Create(ctx, opts)
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		return d.adopt(ctx, launch.Machine)
	}
	if err = classify(err); errors.Is(err, cloud.ErrInvalid) {
		// Somebody may have deleted what we remember.
		d.firewalls.Clear()
		d.images.Clear()
		d.sshKeys.Clear()
	}
	if err != nil {
		return cloud.Server{}, err
	}
	server := convert(result.Server)
	err = d.actions.wait(ctx, result.Action)
	if failure, ok := errors.AsType[hcloud.ActionError](err); ok {
		// Only once what is left of the server has gone is it true that nothing was made.
		if err := d.Delete(ctx, server); err != nil {
			return cloud.Server{}, fmt.Errorf("%w, and the server is still there: %s", failure, err.Error())
		}
		return cloud.Server{}, fmt.Errorf("%w: %w", cloud.ErrNoStock, failure)
	}
	return server, err
}

func (d *Driver) createOptions(ctx context.Context, launch cloud.Launch) (opts hcloud.ServerCreateOpts, err error) {
	m := launch.Machine
	opts = hcloud.ServerCreateOpts{
		Name: string(m.Name), UserData: launch.UserData,
		ServerType: &hcloud.ServerType{Name: string(m.InstanceType)}, Location: &hcloud.Location{Name: string(m.Region)},
		Labels: map[string]string{labelCluster: string(d.cfg.Cluster), labelMachine: string(m.ID), api.LabelFleet: string(m.Fleet)},
	}
	if opts.Image, err = d.image(ctx, m.Template.Image, m.Arch); err != nil {
		return opts, err
	}
	for _, name := range m.Template.SSHKeys {
		key, err := d.sshKey(ctx, name)
		if err != nil {
			return opts, err
		}
		opts.SSHKeys = append(opts.SSHKeys, key)
	}
	firewall, err := d.firewall(ctx, m.Fleet)
	if err != nil {
		return opts, err
	}
	opts.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *firewall}}
	return opts, nil
}

func (d *Driver) adopt(ctx context.Context, m *api.Machine) (cloud.Server, error) {
	server, _, err := d.client.Server.GetByName(ctx, string(m.Name))
	switch {
	case err != nil:
		// Not classified: a server exists, whatever this lookup was refused for.
		return cloud.Server{}, fmt.Errorf("look up server %s: %w", m.Name, err)
	case server == nil:
		return cloud.Server{}, fmt.Errorf("server %s exists but is not listed yet", m.Name)
	case server.Labels[labelMachine] != string(m.ID):
		return cloud.Server{}, fmt.Errorf("%w: the name %s belongs to a server that is not ours", cloud.ErrInvalid, m.Name)
	}
	return convert(server), nil
}

// List returns the cluster's servers in the given locations.
func (d *Driver) List(ctx context.Context, regions []api.Region) ([]cloud.Server, error) {
	all, err := d.client.Server.AllWithOpts(ctx, hcloud.ServerListOpts{
		ListOpts: hcloud.ListOpts{PerPage: 50, LabelSelector: labelCluster + "=" + string(d.cfg.Cluster)},
	})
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
	id, err := strconv.ParseInt(string(server.ID), 10, 64)
	if err != nil {
		return fmt.Errorf("%w: %q is not a Hetzner server ID", cloud.ErrInvalid, server.ID)
	}
	result, _, err := d.client.Server.DeleteWithResult(ctx, &hcloud.Server{ID: id})
	if hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return nil
	}
	if err != nil {
		return classify(err)
	}
	return d.actions.wait(ctx, result.Action)
}

func convert(s *hcloud.Server) cloud.Server {
	public, _ := netip.AddrFromSlice(s.PublicNet.IPv4.IP.To4())
	return cloud.Server{
		Server:  api.Server{ID: api.ServerID(strconv.FormatInt(s.ID, 10)), PublicIP: public, CreatedAt: s.Created},
		Machine: api.MachineID(s.Labels[labelMachine]), Region: api.Region(s.Location.Name), Zone: api.Zone(s.Location.Name),
	}
}
