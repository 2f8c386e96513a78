// Package httpapi is the operator's API under /v1.
package httpapi

import (
	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/enrol"
	"drover.dev/drover/coordinator/internal/fleets"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/scaleup"
	"drover.dev/drover/coordinator/internal/store"
)

// Service answers operators.
type Service struct {
	Store    *store.Store
	View     *kube.View
	Presence *presence.Board
	Accounts *accounts.Accounts
	Fleets   *fleets.Service
	Desk     *enrol.Desk
	ScaleUp  *scaleup.Controller
	Guard    *disruption.Guard
	// Warnings each say what is wrong in one area.
	Warnings []func() []string
}

// Register adds the operations.
func (s *Service) Register(a huma.API) {
	s.registerStatus(a)
	s.registerChanges(a)
	s.registerSettings(a)
	s.registerAccounts(a)
	s.registerFleets(a)
	s.registerMachines(a)
	s.registerTokens(a)
	s.registerPlan(a)
}
