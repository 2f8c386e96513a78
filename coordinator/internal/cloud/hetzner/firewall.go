package hetzner

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/pkg/api"
)

var anywhere = []net.IPNet{{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)}}

func (d *Driver) firewallName(fleet api.FleetName) string {
	return fmt.Sprintf("drover-%s-%s", d.cfg.Cluster, fleet)
}

// firewall returns the Fleet's firewall, which lets in WireGuard and nothing else.
func (d *Driver) firewall(ctx context.Context, fleet api.FleetName) (*hcloud.Firewall, error) {
	return d.firewalls.Get(fleet, func() (*hcloud.Firewall, error) {
		existing, _, err := d.client.Firewall.GetByName(ctx, d.firewallName(fleet))
		if err != nil || existing != nil {
			return existing, classify(err)
		}
		created, _, err := d.client.Firewall.Create(ctx, hcloud.FirewallCreateOpts{
			Name:   d.firewallName(fleet),
			Labels: map[string]string{labelCluster: string(d.cfg.Cluster), api.LabelFleet: string(fleet)},
			Rules: []hcloud.FirewallRule{{
				Direction: hcloud.FirewallRuleDirectionIn, Protocol: hcloud.FirewallRuleProtocolUDP,
				Port: new(strconv.Itoa(int(d.cfg.WireGuardPort))), SourceIPs: anywhere, Description: new("WireGuard"),
			}},
		})
		return created.Firewall, classify(err)
	})
}

// Release deletes the Fleet's firewall.
func (d *Driver) Release(ctx context.Context, fleet *api.Fleet) error {
	d.firewalls.Forget(fleet.Metadata.Name)
	firewall, _, err := d.client.Firewall.GetByName(ctx, d.firewallName(fleet.Metadata.Name))
	if err != nil || firewall == nil {
		return classify(err)
	}
	if _, err = d.client.Firewall.Delete(ctx, firewall); hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return nil
	}
	return classify(err)
}
