package world

import (
	"context"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/internet"
	"drover.dev/drover/lab/remote"
)

// connectHost gives a host its place on the network, before it boots.
func (w *World) connectHost(ctx context.Context, spec backend.Spec, request remote.HostRequest) (internet.Host, error) {
	if request.NAT {
		return w.machines.Internet.AttachBehindNAT(ctx, spec)
	}
	return w.machines.Internet.Attach(ctx, spec)
}
