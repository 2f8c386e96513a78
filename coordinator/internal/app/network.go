package app

import (
	"drover.dev/drover/coordinator/internal/doctor"
	"drover.dev/drover/coordinator/internal/netpolicy"
	"drover.dev/drover/pkg/agentapi"
)

func (a *App) wireNetwork() error {
	a.Mesh.Register(a.api, a.Presence)
	a.open.Handle("POST "+agentapi.PathWireGuardKey, a.Agents.Enrolled(a.Agents.RotateWireGuardKey))
	policies, err := netpolicy.New(a.Store, a.View, a.Presence)
	if err != nil {
		return err
	}
	policies.WantedChanged = a.Agents.WakeAll.Notify
	a.Doctor = &doctor.Doctor{
		Store: a.Store, View: a.View, Presence: a.Presence, Mesh: a.Mesh, Accounts: a.Accounts, Market: a.Market, Connect: doctor.Connect,
		Issue: a.Agents.Approver.Issue,
	}
	a.Doctor.Register(a.api)
	a.always = append(a.always, a.Mesh.Run)
	a.leading = append(a.leading, policies.Run, a.Doctor.Run)
	return nil
}
