package world

import (
	"cmp"
	"context"
	"fmt"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

func (w *World) cloud(provider api.Provider) (*emulator.Cloud, error) {
	if cloud := w.clouds[provider]; cloud != nil {
		return cloud, nil
	}
	return nil, fmt.Errorf("this lab has no cloud %q", provider)
}

func (w *World) servers() []emulator.Server {
	servers := []emulator.Server{}
	for _, provider := range w.options.Clouds {
		servers = append(servers, w.clouds[provider].Servers()...)
	}
	return servers
}

func (w *World) reclaim(in remote.Reclamation) error {
	for _, server := range w.servers() {
		if server.Name == in.Name && server.CapacityType == api.Spot {
			return w.clouds[server.Cloud].Reclaim(in.Name, cmp.Or(in.Notice, remote.UsualNotice))
		}
	}
	return fmt.Errorf("there is no spot server %q: see `drover-lab servers`", in.Name)
}

func (w *World) handleCloudCommands() {
	remote.Servers.Handle(w.commands, func(context.Context, remote.None) ([]emulator.Server, error) { return w.servers(), nil })
	remote.Snapshots.Handle(w.commands, func(context.Context, remote.None) (all []emulator.Snapshot, _ error) {
		for _, provider := range w.options.Clouds {
			all = append(all, w.clouds[provider].Snapshots()...)
		}
		return all, nil
	})
	remote.Reclaim.Handle(w.commands, func(_ context.Context, in remote.Reclamation) (remote.None, error) {
		return remote.None{}, w.reclaim(in)
	})
	remote.Balance.Handle(w.commands, w.balance)
	remote.Stats.Handle(w.commands, func(_ context.Context, provider api.Provider) (emulator.Stats, error) {
		cloud, err := w.cloud(provider)
		if err != nil {
			return emulator.Stats{}, err
		}
		return cloud.Stats(), nil
	})
	remote.Inject.Handle(w.commands, func(_ context.Context, in remote.Injection) (remote.None, error) {
		cloud, err := w.cloud(in.Cloud)
		if err == nil {
			cloud.Inject(func(f *emulator.Faults) { *f = in.Faults })
		}
		return remote.None{}, err
	})
}
