package app

import (
	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/handover"
	"drover.dev/drover/coordinator/internal/scaleup"
)

// planningParts buy machines for pending pods.
type planningParts struct {
	Survey  *capacity.Survey
	ScaleUp *scaleup.Controller
}

func (a *App) wirePlanning() error {
	a.Survey = &capacity.Survey{View: a.View, Market: a.Market}
	a.ScaleUp = &scaleup.Controller{Store: a.Store, Survey: a.Survey}
	a.leading = append(a.leading, a.ScaleUp.Run, (&handover.Controller{Store: a.Store, View: a.View}).Run)
	return nil
}
