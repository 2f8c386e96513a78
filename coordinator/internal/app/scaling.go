package app

import (
	"context"
	"errors"

	"drover.dev/drover/coordinator/internal/expiry"
	"drover.dev/drover/coordinator/internal/fleets"
	"drover.dev/drover/coordinator/internal/marks"
	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/rollout"
	"drover.dev/drover/coordinator/internal/scaledown"
	"drover.dev/drover/coordinator/internal/sizing"
	"drover.dev/drover/coordinator/internal/stepdown"
	"drover.dev/drover/pkg/api"
)

// scalingParts decide how many machines a Fleet keeps.
type scalingParts struct {
	Fleets    *fleets.Service
	ScaleDown *scaledown.Controller
}

func (a *App) wireScaling() error {
	scaleDown, scaleDownErr := scaledown.New(a.Store, a.Survey, a.Guard)
	stepDown, stepDownErr := stepdown.New(a.Store, a.View)
	if err := errors.Join(scaleDownErr, stepDownErr); err != nil {
		return err
	}
	sizes := &sizing.Controller{Store: a.Store, Survey: a.Survey, Guard: a.Guard}
	notifications := &notify.Service{Store: a.Store, Key: a.Key}
	updates := &rollout.Service{
		Store: a.Store, View: a.View, Guard: a.Guard, Presence: a.Presence, Accounts: a.Accounts,
		Check: func(ctx context.Context, f *api.Fleet) error { return a.Fleets.Apply(ctx, f, true) },
	}
	a.ScaleDown = scaleDown
	a.Fleets = &fleets.Service{
		Store: a.Store, Accounts: a.Accounts, Market: a.Market, View: a.View, Guard: a.Guard, Updates: updates,
		Notes: []func(api.FleetName) []string{sizes.Notes, scaleDown.Notes},
	}
	updates.Register(a.api)
	scaleDown.Register(a.api)
	notifications.Register(a.api)
	a.tidying = append(a.tidying, scaleDown.Run)
	a.leading = append(a.leading, a.Fleets.Run, updates.Run, a.Fleets.ReportFailures, stepDown.Run, sizes.Run, sizes.KeepHeadroom, notifications.Run,
		(&marks.Controller{Store: a.Store, View: a.View}).Run, (&expiry.Controller{Store: a.Store, View: a.View, Guard: a.Guard}).Run)
	return nil
}
