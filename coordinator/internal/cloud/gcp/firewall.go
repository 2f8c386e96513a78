package gcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/compute/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// denyPriority comes just before the rules of the default network, which let anybody reach SSH, and after an operator's own.
const denyPriority = 65533

type firewallKey struct {
	network string
	fleet   api.FleetName
}

// networkTag marks a Fleet's instances, and begins the names of its rules. A Fleet's own name could be too long for that.
func (d *Driver) networkTag(fleet api.FleetName) string {
	return "drover-" + cloud.Digest(d.cfg.FirewallName(fleet))
}

// rules are named after what they say, so that they are only ever added and deleted.
func (d *Driver) rules(network string, fleet api.FleetName, ports []api.Port) []*compute.Firewall {
	rule := func(what string, sources []string) *compute.Firewall {
		return &compute.Firewall{
			Name: d.networkTag(fleet) + "-" + cloud.Digest(fmt.Sprint(network, what, sources)), Description: d.cfg.FirewallName(fleet) + ": " + what,
			Network: network, Direction: "INGRESS", TargetTags: []string{d.networkTag(fleet)}, SourceRanges: sources,
		}
	}
	deny := rule("deny the rest", []string{"0.0.0.0/0"})
	deny.Priority, deny.Denied = denyPriority, []*compute.FirewallDenied{{IPProtocol: "all"}}
	rules := []*compute.Firewall{deny}
	for _, port := range d.cfg.Rules(ports) {
		protocol := strings.ToLower(string(port.Protocol))
		allow := rule("allow "+protocol+" "+port.Range(), port.From)
		allow.Allowed = []*compute.FirewallAllowed{{IPProtocol: protocol, Ports: []string{port.Range()}}}
		rules = append(rules, allow)
	}
	return rules
}

// heldRules returns a Fleet's rules in every network.
func (d *Driver) heldRules(ctx context.Context, fleet api.FleetName) ([]*compute.Firewall, error) {
	prefix := d.networkTag(fleet) + "-"
	held, err := all(ctx, d, d.compute.Firewalls.List(d.project).Filter("name eq "+prefix+".*").Pages, func(page *compute.FirewallList) []*compute.Firewall { return page.Items })
	return slices.DeleteFunc(held, func(f *compute.Firewall) bool { return !strings.HasPrefix(f.Name, prefix) }), err
}

// beyond returns the rules that the others lack.
func beyond(rules, others []*compute.Firewall) []*compute.Firewall {
	return slices.DeleteFunc(slices.Clone(rules), func(rule *compute.Firewall) bool {
		return slices.ContainsFunc(others, func(other *compute.Firewall) bool { return other.Name == rule.Name })
	})
}

// allow adds the rules that are missing, and returns those that were there.
func (d *Driver) allow(ctx context.Context, fleet api.FleetName, wanted []*compute.Firewall) ([]*compute.Firewall, error) {
	held, err := d.heldRules(ctx, fleet)
	if err != nil {
		return nil, err
	}
	var each errgroup.Group
	for _, rule := range beyond(wanted, held) {
		each.Go(func() error {
			if err := d.change(ctx, d.compute.Firewalls.Insert(d.project, rule).Context(ctx).Do); !exists(err) {
				return err
			}
			return nil
		})
	}
	return held, each.Wait()
}

func (d *Driver) deleteRules(ctx context.Context, rules []*compute.Firewall) (err error) {
	for _, rule := range rules {
		err = errors.Join(err, unlessGone(d.change(ctx, d.compute.Firewalls.Delete(d.project, rule.Name).Context(ctx).Do)))
	}
	return err
}

// guard makes sure that a network lets WireGuard reach the Fleet, and nothing unasked.
func (d *Driver) guard(ctx context.Context, network string, fleet api.FleetName) error {
	_, err := d.firewalls.Get(firewallKey{network, fleet}, func() (struct{}, error) {
		_, err := d.allow(ctx, fleet, d.rules(network, fleet, nil))
		return struct{}{}, err
	})
	return err
}

// OpenPorts adds rules before it takes any away, so that traffic which stays allowed is never cut.
func (d *Driver) OpenPorts(ctx context.Context, m *api.Machine, ports []api.Port) error {
	subnet, err := d.subnetIn(ctx, m.Region, m.Template.Subnets)
	if err != nil {
		return err
	}
	wanted := d.rules(subnet.Network, m.Fleet, ports)
	held, err := d.allow(ctx, m.Fleet, wanted)
	if err != nil {
		return err
	}
	return d.deleteRules(ctx, beyond(slices.DeleteFunc(held, func(f *compute.Firewall) bool { return f.Network != subnet.Network }), wanted))
}

// Release deletes the Fleet's firewall rules.
func (d *Driver) Release(ctx context.Context, fleet *api.Fleet) error {
	defer d.firewalls.Clear()
	held, err := d.heldRules(ctx, fleet.Metadata.Name)
	if err != nil {
		return err
	}
	return d.deleteRules(ctx, held)
}
