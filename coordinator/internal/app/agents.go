package app

import (
	"drover.dev/drover/coordinator/internal/agents"
	"drover.dev/drover/coordinator/internal/enrol"
	"drover.dev/drover/coordinator/internal/figures"
	"drover.dev/drover/coordinator/internal/kubeletcerts"
	"drover.dev/drover/coordinator/internal/registries"
	"drover.dev/drover/coordinator/internal/upgrade"
	"drover.dev/drover/pkg/version"
)

// agentParts serve the agents.
type agentParts struct {
	Desk   *enrol.Desk
	Agents *agents.Service
}

func (a *App) wireAgents() error {
	approver, err := kubeletcerts.New(a.Store, a.View)
	if err != nil {
		return err
	}
	a.Desk = &enrol.Desk{Store: a.Store, Key: a.Key, CA: a.CA, View: a.View}
	a.Agents = &agents.Service{
		Store: a.Store, Desk: a.Desk, Mesh: a.Mesh, Presence: a.Presence, Approver: approver,
		Artifacts: a.Artifacts, Packages: a.Packages, View: a.View, Logins: registries.Logins{Store: a.Store, Key: a.Key},
	}
	a.Agents.Figures = &figures.Exchange{Presence: a.Presence, Wake: a.Agents.Wake}
	a.Agents.Figures.Register(a.api, a.Store)
	a.Agents.Register(a.open)
	a.Agents.Logins.Register(a.api)
	upgrades := &upgrade.Controller{Store: a.Store, Presence: a.Presence, Version: version.Version}
	upgrades.Register(a.api)
	a.always = append(a.always, a.Agents.WatchShared)
	a.leading = append(a.leading, approver.Run, a.Agents.Prefetch, a.Agents.LabelGPUs, upgrades.Run)
	return a.Agents.WatchNodes()
}
