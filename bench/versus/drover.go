package main

import (
	"context"
	"time"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

type drover struct {
	lab  *labtest.Lab
	idle time.Duration
}

// startDrover leaves every setting at its default, but for the timers.
func startDrover(ctx context.Context, lab *labtest.Lab, s scenario) (contender, error) {
	fleet, err := lab.Client.Fleet(ctx, api.FleetName(s.pool[0].Provider))
	if err != nil {
		return nil, err
	}
	fleet.Spec.ScaleDown = api.ScaleDown{After: new(api.Duration(s.idle)), MinAge: new(api.Duration(s.idle)), UsePaidTime: new(false)}
	_, err = lab.Client.ApplyFleet(ctx, fleet)
	return drover{lab, s.idle}, err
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

func (d drover) patience() time.Duration { return 2*d.idle + 5*time.Second }
