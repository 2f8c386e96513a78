package scaleup

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// The reasons of the Events on pods.
const (
	eventPromised = "MachinePromised"
	eventBlocked  = "NoMachine"
)

// verdicts is what one plan said of the unschedulable pods.
type verdicts struct {
	byPod   map[types.UID]verdict
	waiting []api.Waiting
	// awaited holds the machines that are promised to any pod.
	awaited map[api.MachineName]bool
}

type verdict struct {
	api.PodExplanation
	pod *corev1.Pod
}

func judge(state *store.State, outlook *capacity.Outlook, done outcome, notes map[*corev1.Pod]string) *verdicts {
	v := &verdicts{byPod: map[types.UID]verdict{}, waiting: []api.Waiting{}, awaited: map[api.MachineName]bool{}}
	for name, pods := range done.places {
		e := api.PodExplanation{State: api.PodFits, Machine: name, Message: fmt.Sprintf("nothing is bought, as it fits on %s: the scheduler has yet to put it there", name)}
		if m := records.Machines.Get(state, name); m != nil && capacity.Awaited(state, m) {
			e.State, e.Message, v.awaited[name] = api.PodPromised, "it has room on the new machine "+describe(m), true
		} else if m != nil && m.Notice != nil {
			e.Message = fmt.Sprintf("nothing is bought until the cloud has taken back %s, as spec.spot.compensation of Fleet %s is off", name, m.Fleet)
		}
		for _, pod := range pods {
			if e.Note = notes[pod]; kube.Unschedulable(pod) {
				v.byPod[pod.UID] = verdict{e, pod}
			}
		}
	}
	places := map[api.Waiting]int{}
	for _, u := range done.unplaced {
		if !kube.Unschedulable(u.Pod) {
			continue
		}
		reasons := outlook.Shut
		if len(outlook.Pools) > 0 || len(reasons) == 0 {
			reasons = append([]string{u.Reason}, reasons...)
		}
		e := api.PodExplanation{State: api.PodBlocked, Message: strings.Join(reasons, "; "), Note: notes[u.Pod]}
		for _, removed := range u.Removed {
			e.Removed = append(e.Removed, api.RemovedOffers(removed))
		}
		v.byPod[u.Pod.UID] = verdict{e, u.Pod}
		key := api.Waiting{Workload: planner.Workload(u.Pod), Reason: e.Message}
		if _, listed := places[key]; !listed {
			places[key], v.waiting = len(v.waiting), append(v.waiting, key)
		}
		v.waiting[places[key]].Count++
	}
	return v
}

func describe(m *api.Machine) string {
	if m.SelfManaged() {
		return fmt.Sprintf("%s (self-managed)", m.Name)
	}
	return fmt.Sprintf("%s (%s %s in %s, %.4f %s an hour)", m.Name, m.CapacityType, m.InstanceType, m.Zone, m.HourlyCost.Float(), m.Currency)
}

// announce puts what has changed since the verdicts before into Events.
func (v *verdicts) announce(events record.EventRecorder, before *verdicts) {
	for uid, now := range v.byPod {
		var was verdict
		if before != nil {
			was = before.byPod[uid]
		}
		message := now.Message
		if now.Note != "" {
			message += "; " + now.Note
		}
		switch {
		case now.State == api.PodBlocked && now.Message != was.Message:
			events.Event(now.pod, corev1.EventTypeWarning, eventBlocked, message)
		// Alike pods trade places among their machines, which is no news.
		case now.State == api.PodPromised && (was.State != api.PodPromised || !v.awaited[was.Machine]):
			events.Event(now.pod, corev1.EventTypeNormal, eventPromised, message)
		}
	}
}

// Waiting returns the pods for which the last plan could buy nothing.
func (c *Controller) Waiting() []api.Waiting {
	if v := c.verdicts.Load(); v != nil {
		return v.waiting
	}
	return []api.Waiting{}
}
