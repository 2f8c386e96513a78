package main

import (
	"context"
	"time"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

// idleTime is the default of 10 minutes at the trace's speed.
const idleTime = 10 * time.Minute / speed

type drover struct{ lab *labtest.Lab }

// startDrover leaves every setting at its default, but for the timers.
func startDrover(ctx context.Context, lab *labtest.Lab, s scenario) (contender, error) {
	fleet, err := lab.Client.Fleet(ctx, api.FleetName(s.pool[0].Provider))
	if err != nil {
		return nil, err
	}
	fleet.Spec.ScaleDown = api.ScaleDown{After: new(api.Duration(idleTime)), MinAge: new(api.Duration(idleTime)), UsePaidTime: new(false)}
	_, err = lab.Client.ApplyFleet(ctx, fleet)
	return drover{lab}, err
}

func (d drover) machines(ctx context.Context) (all []machine, err error) {
	servers, err := remote.Servers.Call(ctx, d.lab.Lab, remote.None{})
	for _, s := range servers {
		all = append(all, machine{s.Name, s.HourlyCost.Float(), s.Created})
	}
	return all, err
}

func (d drover) pid(ctx context.Context) (int, error) {
	return remote.ProcessID.Call(ctx, d.lab.Lab, 0)
}

func (drover) sound() error { return nil }

func (drover) patience() time.Duration { return 2*idleTime + 5*time.Second }
