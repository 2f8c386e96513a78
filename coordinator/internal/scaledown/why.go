package scaledown

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/expiry"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/repack"
)

// Why says why a machine is kept, and when it will go.
func (c *Controller) Why(state *store.State, m *api.Machine, now time.Time) api.MachineVerdict {
	v := api.MachineVerdict{Machine: m.Name}
	if node := c.view.NodeOf(m); node != nil {
		pods := c.view.PodsOn(m.Name)
		v.Requested = int(math.Round(100 * repack.LoadOf(node, pods).Used()))
		if !m.SelfManaged() {
			v.AddOns = addOns(pods)
		}
	}
	if v.Reason = c.standing(state, m, now); v.Reason == "" {
		v.Reason, v.GoesAt = c.prospect(state, m, now)
	}
	if at, done := expiry.Next(state, m); !at.IsZero() {
		v.Expiry = fmt.Sprintf("it is %s, %s", done, at.Format(time.RFC3339))
	}
	return v
}

// Register adds the operation that answers why.
func (c *Controller) Register(a huma.API) {
	type path struct {
		Name api.MachineName `path:"name"`
	}
	rest.Handle(a, rest.Route{ID: "whyMachine", Method: http.MethodGet, Path: "/v1/machines/{name}/why", Summary: "Say why a machine is kept, and when it will go"},
		func(_ context.Context, in *path) (api.MachineVerdict, error) {
			state := c.store.State()
			m, err := records.FindMachine(state, in.Name)
			if err != nil {
				return api.MachineVerdict{}, err
			}
			return c.Why(state, m, time.Now()), nil
		})
}

// standing says what keeps a machine whatever its load, or that it is going already.
func (c *Controller) standing(state *store.State, m *api.Machine, now time.Time) string {
	fleet := records.Fleets.Get(state, m.Fleet)
	switch {
	case m.Phase.Gone() && m.Removal != nil:
		return "it is gone: " + m.Removal.Reason
	case m.Phase == api.Suspended:
		return "it is suspended, and only its snapshot is paid for"
	case m.Phase.Leaving() && m.Removal != nil:
		return fmt.Sprintf("it is %s: %s", m.Phase, m.Removal.Reason)
	case fleet == nil:
		return "it is self-managed, and no scaling decision removes it"
	case m.Replacement != nil:
		return "it goes once the machines that replace it are Ready: " + m.Replacement.Reason
	case m.Notice != nil:
		return "the cloud is taking it back at " + m.Notice.ReclaimAt.Format(time.RFC3339)
	case m.Phase.Starting():
		return "it is starting: " + m.Reason
	case m.Held:
		return fmt.Sprintf("an operator has drained it: run `drover machines uncordon %s`", m.Name)
	case c.view.Trouble() != nil:
		return fmt.Sprintf("nothing is removed, because %v", c.view.Trouble())
	}
	return cmp.Or(exempt(state, fleet, now), c.guard.WhyNotDelete(m.Name))
}

func (c *Controller) prospect(state *store.State, m *api.Machine, now time.Time) (reason string, goesAt time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watched[m.ID]
	switch {
	case w == nil:
		return "it has not been looked at yet", time.Time{}
	case w.load.Pods > 0 && !kube.NodeReady(w.node):
		return "its Node is not Ready, so what runs on it is not known", time.Time{}
	case !c.free(state, w):
		return "pods are on their way to it", time.Time{}
	}
	t := w.timing(now)
	if t.at.IsZero() {
		return fmt.Sprintf("its pods request %d%% of it or more, and spec.scaleDown.consolidate is off", *w.fleet.Spec.ScaleDown.Threshold), time.Time{}
	}
	if !w.examined.at.IsZero() && w.kept != "" && !w.blocked {
		return w.kept, time.Time{}
	}
	if why := floorOf(state, w.fleet).veto(&repack.Step{Old: []*repack.Machine{w.candidate(now)}}); why != "" {
		return why, time.Time{}
	}
	if t.at.After(now) {
		return t.waiting, t.at
	}
	if allowed, why := disruption.Allowed(state, w.fleet, now); allowed == 0 {
		return why, time.Time{}
	}
	return "its time has come, and it is about to be examined", now
}

// addOns names a node's workloads if they are all the cluster's own, and otherwise returns nil.
func addOns(pods []*corev1.Pod) (names []string) {
	for _, pod := range repack.Moving(pods) {
		known := slices.Contains([]string{metav1.NamespaceSystem, "cert-manager", "ingress-nginx", "keda", "tigera-operator"}, pod.Namespace)
		if !known && !strings.HasSuffix(pod.Namespace, "-system") && !strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
			return nil
		}
		names = append(names, planner.Workload(pod))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Notes says which of a Fleet's underused machines would go but for a budget, an annotation or a volume.
func (c *Controller) Notes(fleet api.FleetName) (notes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.watched {
		if w.machine.Fleet == fleet && w.blocked && !w.examined.at.IsZero() && !w.underSince.IsZero() {
			notes = append(notes, fmt.Sprintf("%s is underused and kept, because %s", w.machine.Name, w.kept))
		}
	}
	slices.Sort(notes)
	return notes
}
