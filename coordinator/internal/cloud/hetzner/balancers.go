package hetzner

import (
	"context"
	"errors"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/coordinator/internal/cloud"
)

func (d *Driver) balancer(ctx context.Context, name string) (*hcloud.LoadBalancer, error) {
	return named(ctx, &d.balancers, "load balancer", name, d.client.LoadBalancer.Get)
}

// Attach makes the server a target, at its public address.
func (d *Driver) Attach(ctx context.Context, server cloud.Server, name string) error {
	id, idErr := parseID(server.ID)
	balancer, err := d.balancer(ctx, name)
	if err := errors.Join(idErr, err); err != nil {
		return err
	}
	action, _, err := d.client.LoadBalancer.AddServerTarget(ctx, balancer, hcloud.LoadBalancerAddServerTargetOpts{Server: &hcloud.Server{ID: id}})
	if hcloud.IsError(err, hcloud.ErrorCodeTargetAlreadyDefined) {
		return nil
	}
	if err != nil {
		d.balancers.Forget(name)
		return classify(err)
	}
	return d.actions.wait(ctx, action)
}

// Detach reads the targets first: the API does not say what removing one that is not there answers.
func (d *Driver) Detach(ctx context.Context, server cloud.Server, name string) error {
	id, err := parseID(server.ID)
	if err != nil {
		return err
	}
	balancer, _, err := d.client.LoadBalancer.Get(ctx, name)
	if err != nil || balancer == nil || !slices.ContainsFunc(balancer.Targets, func(t hcloud.LoadBalancerTarget) bool {
		return t.Server != nil && t.Server.Server.ID == id
	}) {
		return classify(err)
	}
	action, _, err := d.client.LoadBalancer.RemoveServerTarget(ctx, balancer, &hcloud.Server{ID: id})
	if err != nil {
		return unlessGone(err)
	}
	return d.actions.wait(ctx, action)
}
