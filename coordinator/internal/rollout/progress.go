package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

func replacing(m *api.Machine) bool {
	return m.Replacement != nil && m.Replacement.Cause == api.ForUpdate
}

func upgrading(m *api.Machine) bool {
	return m.Phase == api.Draining && m.Removal.Then == api.ThenUpgrade
}

// inPlace reports whether a machine must keep its server.
func (s *Service) inPlace(m *api.Machine) bool {
	return m.SelfManaged() || len(s.Guard.LocalVolumes(m.Name)) > 0
}

// progress is how an update stands, and what may happen next.
type progress struct {
	api.Update
	// next may be started now.
	next     []*api.Machine
	underway int
	// provenAt is when a machine of the new Revision last became Ready, or zero if none has.
	provenAt time.Time
	// calledOff is the machine whose update was last given up.
	calledOff *api.Machine
}

func (s *Service) describe(state *store.State, u *api.Update) api.Update {
	return s.survey(state, u, time.Now()).Update
}

func (s *Service) survey(state *store.State, u *api.Update, now time.Time) progress {
	p := progress{Update: *u}
	var sick, blocked string
	all := members(state, u.Fleet)
	serving := func(name api.MachineName) bool {
		return slices.ContainsFunc(all, func(m *api.Machine) bool { return m.Name == name })
	}
	for _, m := range all {
		// A successor takes the place of its old machine in the count once that has gone.
		if slices.ContainsFunc(m.Replaces, serving) && same(revisionOn(m), u.To) {
			continue
		}
		step, detail := s.stepOf(state, m, u.To)
		p.Machines = append(p.Machines, api.MachineUpdate{Name: m.Name, Step: step, Detail: detail})
		if c := m.CalledOff; c != nil && c.Cause == api.ForUpdate && c.At.After(u.Since) {
			p.calledOff = m
		}
		switch p.Total++; step {
		case api.StepQueued:
			p.next = append(p.next, m)
		case api.StepBlocked:
			blocked = cmp.Or(blocked, fmt.Sprintf("machine %s: %s", m.Name, detail))
		case api.StepReplacing, api.StepUpgrading:
			p.underway++
			p.Message = cmp.Or(p.Message, fmt.Sprintf("machine %s: %s", m.Name, detail))
		case api.StepUpdated:
			p.Updated++
			if m.Phase == api.Ready && !kube.NodeReady(s.View.NodeOf(m)) {
				sick = fmt.Sprintf("waiting for machine %s, which is updated and not Ready", m.Name)
			} else if ready := m.Reached(api.Ready); ready.After(p.provenAt) && same(revisionOn(m), u.To) || m.SelfManaged() && p.provenAt.IsZero() {
				p.provenAt = ready
			}
		}
	}
	room, whyNot := roomFor(state, &p, now)
	if sick != "" {
		room, whyNot = 0, sick
	}
	if len(p.next) == 0 {
		whyNot = blocked
	}
	if p.next = p.next[:min(len(p.next), room)]; len(p.next) == 0 && u.State == api.UpdateRunning {
		p.Message = cmp.Or(p.Message, whyNot)
	}
	return p
}

// roomFor returns how many more machines may be started.
func roomFor(state *store.State, p *progress, now time.Time) (room int, whyNot string) {
	room = 1 - p.underway
	if f := records.Fleets.Get(state, p.Fleet); f != nil {
		var allowed int
		// One machine goes ahead alone, so that a bad Revision costs little.
		if allowed, whyNot = disruption.Allowed(state, f, now); allowed < room || !p.provenAt.IsZero() {
			room = allowed
		}
	}
	return max(room, 0), whyNot
}

func (s *Service) stepOf(state *store.State, m *api.Machine, to api.Revision) (step api.UpdateStep, detail string) {
	switch {
	case replacing(m):
		return api.StepReplacing, s.activity(state, m)
	case upgrading(m):
		return api.StepUpgrading, s.activity(state, m)
	case same(revisionOn(m), to):
		return api.StepUpdated, ""
	case s.inPlace(m) && m.KubernetesVersion == to.KubernetesVersion:
		return api.StepUpdated, "it keeps its old server, which holds local data"
	case m.Held:
		return api.StepBlocked, "it was drained by an operator: uncordon it"
	case !m.Settled():
		return api.StepBlocked, fmt.Sprintf("it is %s and part of another operation", m.Phase)
	case !kube.NodeReady(s.View.NodeOf(m)):
		return api.StepBlocked, "it is not Ready: the update goes on once it is, or once it has been replaced"
	}
	if why := s.Guard.WhyNotDrain(m.Name); why != "" {
		return api.StepBlocked, why
	}
	return api.StepQueued, ""
}

// activity says what a machine that is under way waits for.
func (s *Service) activity(state *store.State, m *api.Machine) string {
	switch {
	case m.Phase == api.Draining && m.Removal.EmptyAt.IsZero():
		return strings.TrimSuffix("draining; "+s.Guard.WhyNotDrain(m.Name), "; ")
	case upgrading(m):
		return strings.TrimSuffix("waiting for kubelet "+m.Removal.UpgradeTo+"; "+s.Presence.Of(m.ID, time.Now()).Error, "; ")
	case len(m.Replacement.By) == 0:
		return strings.TrimSuffix("no new machine yet; "+m.Replacement.Waiting, "; ")
	}
	if next := records.Machines.Get(state, m.Replacement.By[0]); next != nil {
		return fmt.Sprintf("new machine %s is %s", next.Name, next.Phase)
	}
	return ""
}
