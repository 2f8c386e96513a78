//go:build simulated

package simulation

import (
	"context"
	"flag"
	"sync/atomic"
	"testing"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

var (
	seeds = flag.Uint64("seeds", 200, "run the seeds below this one")
	first = flag.Uint64("first", 0, "the seed to start with")
)

func TestSeeds(t *testing.T) {
	for seed := *first; seed < *seeds; seed++ {
		runSeed(t, seed)
	}
}

// faulty is a driver with one method replaced.
type faulty struct {
	cloud.Driver
	create         func(context.Context, cloud.Driver, cloud.Launch) (cloud.Server, error)
	remove         func(context.Context, cloud.Driver, cloud.Server) error
	keepsSnapshots bool
}

func (f faulty) over(sound cloud.Driver) cloud.Driver {
	f.Driver = sound
	return f
}

func (f faulty) Create(ctx context.Context, launch cloud.Launch) (cloud.Server, error) {
	if f.create != nil {
		return f.create(ctx, f.Driver, launch)
	}
	return f.Driver.Create(ctx, launch)
}

func (f faulty) Delete(ctx context.Context, server cloud.Server) error {
	if f.remove != nil {
		return f.remove(ctx, f.Driver, server)
	}
	return f.Driver.Delete(ctx, server)
}

func (f faulty) DeleteSnapshot(ctx context.Context, snapshot cloud.Snapshot) error {
	if f.keepsSnapshots {
		return nil
	}
	return f.Driver.DeleteSnapshot(ctx, snapshot)
}

func TestEachKindOfPlantedFaultIsCaught(t *testing.T) {
	var serial atomic.Int32
	for kind, planted := range map[violation]plant{
		leakedServer:   {driver: faulty{remove: func(context.Context, cloud.Driver, cloud.Server) error { return nil }}.over},
		leakedSnapshot: {driver: faulty{keepsSnapshots: true}.over},
		// A retry that does not use the first try's key.
		duplicate: {driver: faulty{create: func(ctx context.Context, d cloud.Driver, launch cloud.Launch) (cloud.Server, error) {
			launch.Serial = int(serial.Add(1))
			return d.Create(ctx, launch)
		}}.over},
		// A delete that takes the first server that it finds.
		wrongDelete: {driver: faulty{remove: func(ctx context.Context, d cloud.Driver, server cloud.Server) error {
			if all, _ := d.List(ctx, []api.Region{server.Region}); len(all) > 0 {
				_ = d.Delete(ctx, all[0])
			}
			return d.Delete(ctx, server)
		}}.over},
		unplaced: {driver: faulty{create: func(context.Context, cloud.Driver, cloud.Launch) (cloud.Server, error) {
			return cloud.Server{}, cloud.ErrNoStock
		}}.over},
		unfinished: {driver: faulty{remove: func(context.Context, cloud.Driver, cloud.Server) error { return cloud.ErrThrottled }}.over},
		overLimit:  {fleet: func(spec *api.FleetSpec) { spec.Limits.Machines = new(*spec.Limits.Machines + 1) }},
		overBudget: {fleet: func(spec *api.FleetSpec) { spec.Disruption.Budget = "100%" }},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			// The seeds on AWS, where names need not be unique, with one member.
			for seed := uint64(1); seed < 900; seed += 9 {
				if detail := simulate(t, seed, planted).violations[kind]; detail != "" {
					t.Logf("caught by seed %d: %s", seed, detail)
					return
				}
			}
			t.Error("100 seeds did not catch it")
		})
	}
}
