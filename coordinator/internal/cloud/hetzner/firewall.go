package hetzner

import (
	"context"
	"net"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

func (d *Driver) rules(ports []api.Port) (rules []hcloud.FirewallRule) {
	for _, port := range d.cfg.Rules(ports) {
		rule := hcloud.FirewallRule{
			Direction: hcloud.FirewallRuleDirectionIn, Protocol: hcloud.FirewallRuleProtocol(strings.ToLower(string(port.Protocol))), Port: new(port.Range()),
		}
		for _, from := range port.From {
			if _, source, err := net.ParseCIDR(from); err == nil {
				rule.SourceIPs = append(rule.SourceIPs, *source)
			}
		}
		rules = append(rules, rule)
	}
	return rules
}

// firewall returns the Fleet's firewall. A new one lets in WireGuard and nothing else.
func (d *Driver) firewall(ctx context.Context, fleet api.FleetName) (*hcloud.Firewall, error) {
	name := d.cfg.FirewallName(fleet)
	return d.firewalls.Get(name, func() (*hcloud.Firewall, error) {
		existing, _, err := d.client.Firewall.GetByName(ctx, name)
		if err != nil || existing != nil {
			return existing, classify(err)
		}
		created, _, err := d.client.Firewall.Create(ctx, hcloud.FirewallCreateOpts{Name: name, Labels: d.cfg.FleetTags(fleet), Rules: d.rules(nil)})
		return created.Firewall, classify(err)
	})
}

// OpenPorts replaces the rules of the Fleet's firewall.
func (d *Driver) OpenPorts(ctx context.Context, m *api.Machine, ports []api.Port) error {
	firewall, err := d.firewall(ctx, m.Fleet)
	if err != nil {
		return err
	}
	actions, _, err := d.client.Firewall.SetRules(ctx, firewall, hcloud.FirewallSetRulesOpts{Rules: d.rules(ports)})
	if err != nil {
		d.firewalls.Forget(firewall.Name)
		return classify(err)
	}
	return d.actions.waitAll(ctx, actions)
}

// Release deletes the Fleet's firewall and the SSH keys that were uploaded for it.
func (d *Driver) Release(ctx context.Context, fleet *api.Fleet) error {
	defer d.forget()
	made := d.ours(cloud.TagFleet + "=" + string(fleet.Metadata.Name))
	keys, err := d.client.SSHKey.AllWithOpts(ctx, hcloud.SSHKeyListOpts{ListOpts: made})
	if err != nil {
		return classify(err)
	}
	for _, key := range keys {
		if _, err := d.client.SSHKey.Delete(ctx, key); unlessGone(err) != nil {
			return classify(err)
		}
	}
	firewall, _, err := d.client.Firewall.GetByName(ctx, d.cfg.FirewallName(fleet.Metadata.Name))
	if err == nil && firewall != nil {
		_, err = d.client.Firewall.Delete(ctx, firewall)
	}
	return unlessGone(err)
}
