package scaleup

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
)

type podPath struct {
	Namespace string `path:"namespace"`
	Name      string `path:"name"`
}

// Register adds the operation behind `drover why pod`.
func (c *Controller) Register(a huma.API) {
	route := rest.Route{ID: "whyPod", Method: http.MethodGet, Path: "/v1/why/pods/{namespace}/{name}", Summary: "Say what was bought for a pod, or why nothing was"}
	rest.Handle(a, route, func(_ context.Context, in *podPath) (api.PodExplanation, error) {
		if err := c.Survey.View.Trouble(); err != nil {
			return api.PodExplanation{}, api.Errorf(http.StatusServiceUnavailable, "nothing is bought for any pod, because %v", err)
		}
		name, pod := in.Namespace+"/"+in.Name, c.Survey.View.Pod(in.Namespace, in.Name)
		if pod == nil {
			return api.PodExplanation{}, api.Errorf(http.StatusNotFound, "there is no pod %q: see `kubectl get pods -A`", name)
		}
		e := c.explain(pod)
		e.Pod = name
		return e, nil
	})
}

func (c *Controller) explain(pod *corev1.Pod) api.PodExplanation {
	if pod.Spec.NodeName != "" {
		return c.explainPlaced(pod)
	}
	var latest verdict
	if v := c.verdicts.Load(); v != nil && kube.Unschedulable(pod) {
		latest = v.byPod[pod.UID]
	}
	switch m := records.Machines.Get(c.Store.State(), latest.Machine); {
	case latest.pod == nil:
		return api.PodExplanation{State: api.PodNotWaiting, Message: c.whyNotPlanned(pod)}
	case latest.State == api.PodFits:
		latest.Message += "; the scheduler last said: " + kube.Verdict(pod).Message
	case latest.State == api.PodPromised && m != nil:
		latest.Message += ", which is " + string(m.Phase)
		if node := c.Survey.View.NodeOf(m); m.Phase == api.Ready && node != nil && capacity.Lacks(m, node) != "" {
			latest.Message += ", but " + capacity.Lacks(m, node)
		}
	}
	return latest.PodExplanation
}

func (c *Controller) explainPlaced(pod *corev1.Pod) api.PodExplanation {
	e := api.PodExplanation{State: api.PodPlaced, Machine: api.MachineName(pod.Spec.NodeName)}
	m := records.Machines.Get(c.Store.State(), e.Machine)
	if m == nil || m.SelfManaged() {
		e.Message = fmt.Sprintf("it is on %s, which Drover did not buy", e.Machine)
		return e
	}
	e.Message = fmt.Sprintf("it is on %s; the machine was bought: %s", describe(m), m.Reason)
	if !planner.NamesArch(pod) && m.Arch == api.AMD64 {
		if unknown := c.Survey.Images.Of(pod).Unknown; unknown != "" {
			e.Note = "amd64 is assumed, as " + unknown
		}
	}
	return e
}

func (c *Controller) whyNotPlanned(pod *corev1.Pod) string {
	switch {
	case drain.Finished(pod) || pod.DeletionTimestamp != nil:
		return "it has ended or is being deleted"
	case drain.Daemon(pod):
		return "it belongs to one node, so a new machine would not help"
	case len(pod.Spec.SchedulingGates) > 0:
		return fmt.Sprintf("nothing is bought until its scheduling gate %s is removed", pod.Spec.SchedulingGates[0].Name)
	case pod.Status.NominatedNodeName != "":
		return fmt.Sprintf("nothing is bought, as the scheduler is making room for it on %s", pod.Status.NominatedNodeName)
	case !kube.Unschedulable(pod):
		return fmt.Sprintf("its scheduler, %s, has not found it unschedulable", pod.Spec.SchedulerName)
	case !c.Survey.Market.Loaded(c.Store.State()):
		return "the clouds' prices are still being read"
	case c.Survey.Images.Asking(pod):
		return "its registry is being asked which architectures its images have"
	}
	return "it has only just turned out to be unschedulable: ask again in a moment"
}
