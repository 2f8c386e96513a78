package app

import (
	"drover.dev/drover/coordinator/internal/admission"
	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/handover"
	"drover.dev/drover/coordinator/internal/images"
	"drover.dev/drover/coordinator/internal/scaleup"
)

// planningParts buy machines for pending pods, and see that the pods get onto them.
type planningParts struct {
	Survey  *capacity.Survey
	ScaleUp *scaleup.Controller
}

func (a *App) wirePlanning() error {
	inspector := images.New(a.Registries, a.Kube.CoreV1())
	a.Survey = capacity.NewSurvey(a.View, a.Market, inspector)
	a.ScaleUp = &scaleup.Controller{Store: a.Store, Survey: a.Survey, Guard: a.Guard}
	a.ScaleUp.Register(a.api)
	webhook := &admission.Webhook{Store: a.Store, View: a.View, Images: inspector, CA: a.CA}
	webhook.Register(a.open)
	a.leading = append(a.leading, a.ScaleUp.Run, (&handover.Controller{Store: a.Store, Survey: a.Survey}).Run, webhook.Install)
	return nil
}
