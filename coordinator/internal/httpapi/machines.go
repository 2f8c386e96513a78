package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

type machinePath struct {
	Name api.MachineName `path:"name"`
}

// live returns a machine with what is seen of it right now.
func (s *Service) live(stored *api.Machine, now time.Time) api.Machine {
	m := *stored
	if m.Phase.Gone() {
		return m
	}
	agent, node, pods := s.Presence.Of(m.ID, now), s.View.NodeOf(stored), s.View.PodsOn(m.Name)
	m.Live = api.Live{
		AgentConnected: agent.Connected, NodeReady: kube.NodeReady(node), Cordoned: node != nil && node.Spec.Unschedulable,
		Pods: len(pods), LocalVolumes: s.Guard.LocalVolumes(m.Name), Activity: agent.Activity, Error: cmp.Or(agent.Trouble, agent.Error, agent.NoSandbox),
		NetworkPolicy: agent.Policy.Trouble(),
	}
	for _, pod := range pods {
		if drain.Bare(pod) {
			m.Live.BarePods = append(m.Live.BarePods, pod.Namespace+"/"+pod.Name)
		}
	}
	slices.Sort(m.Live.BarePods)
	switch {
	case m.Phase == api.Draining:
		m.Live.Activity = s.drainActivity(stored, agent.Drain)
	case m.Phase == api.Suspending && !m.Suspension.Confirmed && m.Suspension.Quiet:
		m.Live.Activity = "waiting for the cloud to complete the snapshot"
	case m.Replacement != nil && len(m.Replacement.By) == 0:
		m.Live.Activity = m.Replacement.Waiting
	}
	return m
}

// drainActivity says what a drain waits for.
func (s *Service) drainActivity(m *api.Machine, report *agentapi.DrainReport) string {
	switch r := m.Removal; {
	case !r.Evicting && len(m.Balancers) > 0:
		return "leaving load balancer " + strings.Join(m.Balancers, ", ")
	case !r.EmptyAt.IsZero() && r.Then == api.ThenUpgrade:
		return "waiting for kubelet " + r.UpgradeTo
	case !r.EmptyAt.IsZero():
		return "waiting for its volumes to detach"
	case report == nil || !report.Started.Equal(r.At):
		return ""
	}
	activity := strings.Join(report.Left, "; ")
	// Kubernetes' own refusal of a pod with two budgets names neither.
	if why := s.Guard.WhyNotDrain(m.Name); why != "" && slices.ContainsFunc(report.Left, drain.Unexplained) {
		activity += "; " + why
	}
	return activity
}

func (s *Service) machine(name api.MachineName) (api.Machine, error) {
	m, err := records.FindMachine(s.Store.State(), name)
	if err != nil {
		return api.Machine{}, err
	}
	return s.live(m, time.Now()), nil
}

func (s *Service) registerMachines(a huma.API) {
	s.registerMachineList(a)
	rest.Handle(a, rest.Route{ID: "getMachine", Method: http.MethodGet, Path: "/v1/machines/{name}", Summary: "Read a machine"},
		func(_ context.Context, in *machinePath) (api.Machine, error) { return s.machine(in.Name) })

	s.registerMachineOrders(a)
}
