package simulation

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// violation is a kind of thing that must never happen.
type violation string

const (
	leakedServer   violation = "a leaked server"
	leakedSnapshot violation = "a leaked snapshot"
	duplicate      violation = "a duplicate"
	overLimit      violation = "a limit exceeded"
	overBudget     violation = "a budget broken"
	wrongDelete    violation = "a live machine deleted"
	unplaced       violation = "a pod left without a place"
	unfinished     violation = "a machine that never settles"
)

// violate keeps the first of each kind.
func (w *world) violate(kind violation, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.violations[kind] == "" {
		w.violations[kind] = time.Now().Format(time.TimeOnly) + "  " + fmt.Sprintf(format, args...)
	}
}

func (w *world) isDoomed(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.doomed[name]
}

func (w *world) serverNames() (names []string) {
	for _, server := range w.cloud.Servers() {
		names = append(names, server.Name)
	}
	slices.Sort(names)
	return names
}

// checkCloud runs after every call, on what the cloud really holds.
func (w *world) checkCloud() {
	names := w.serverNames()
	if len(names) > w.limit {
		w.violate(overLimit, "the limit is %d, and the cloud holds %v", w.limit, names)
	}
	if len(slices.Compact(slices.Clone(names))) < len(names) {
		w.violate(duplicate, "the cloud holds %v", names)
	}
}

// checkBudget counts what the coordinator has chosen to disrupt. Orders and repairs are not its choice, and a
// machine that is called off before it has served disrupts nothing.
func (w *world) checkBudget() {
	var chosen []api.MachineName
	for _, m := range w.Machines() {
		if m.Outgoing() && !m.Reached(api.Ready).IsZero() && !w.isDoomed(string(m.Name)) && (m.Removal != nil && m.Removal.Voluntary || m.Replacement != nil && m.Replacement.Voluntary) {
			chosen = append(chosen, m.Name)
		}
	}
	if len(chosen) > w.budget {
		w.violate(overBudget, "the budget is %d, and %v are disrupted: %s", w.budget, chosen, w.describe())
	}
}

// watched sees each server's end.
type watched struct {
	backend.Backend
	world *world
}

// Destroy finds pods on a live machine only if they were not evicted, and so were not under their disruption budgets.
func (b watched) Destroy(ctx context.Context, name string) error {
	if pods := b.world.serving()[name]; pods > 0 && !b.world.isDoomed(name) {
		b.world.violate(wrongDelete, "%s was deleted with %d pods on it", name, pods)
	}
	b.world.tell("  the server of %s is gone", name)
	return b.Backend.Destroy(ctx, name)
}

// serving counts the pods on each Ready node, and under "" all others.
func (w *world) serving() map[string]int {
	ready, pods := map[string]string{}, map[string]int{}
	for _, node := range w.Cluster.All[corev1.Node]() {
		if kube.NodeReady(node) {
			ready[node.Name] = node.Name
		}
	}
	for _, pod := range w.Cluster.All[corev1.Pod]() {
		pods[ready[pod.Spec.NodeName]]++
	}
	return pods
}

// await gives the coordinator time enough for its longest pauses.
func (w *world) await(done func() bool) bool {
	for giveUp := time.Now().Add(time.Hour); !done() && time.Now().Before(giveUp); {
		w.pass(10 * time.Second)
	}
	return done()
}

func (w *world) describe() string {
	var text strings.Builder
	fmt.Fprintf(&text, "servers %v, pods %v", w.serverNames(), w.serving())
	for _, m := range w.Machines() {
		live, _ := w.Call[api.Machine](http.MethodGet, "/v1/machines/"+string(m.Name), nil)
		fmt.Fprintf(&text, "\n    %s %s since %s, %+v, removal %+v, replacement %+v", m.Name, m.Phase, m.Since().Format(time.TimeOnly), live.Live, m.Removal, m.Replacement)
	}
	status, _ := w.Call[api.Status](http.MethodGet, "/v1/status", nil)
	fmt.Fprintf(&text, "\n    waiting %v, warnings %v", status.Waiting, status.Warnings)
	return text.String()
}

// windUp ends the faults, and holds the coordinator to the state that it must then reach.
func (w *world) windUp() {
	w.await(func() bool { return len(w.later) == 0 && !w.AnyDown() })
	w.cloud.Inject(func(f *emulator.Faults) { *f = emulator.Faults{} })
	w.tell("the faults end")
	// No more pods than the limit allows machines, so all are feasible however the others were packed.
	for name, replicas := range map[string]int32{"web": 2, "api": 1, "cron": 1} {
		w.Scale(name, replicas)
	}
	w.pass(time.Minute)
	if !w.await(func() bool { return w.serving()[""] == 0 }) {
		w.violate(unplaced, "%s", w.describe())
	}
	running := func() (names []string) {
		for _, m := range w.Machines(api.Ready) {
			names = append(names, string(m.Name))
		}
		return names
	}
	atRest := func() bool { return len(w.Machines()) == len(w.Machines(api.Ready, api.Suspended)) }
	if !w.await(func() bool { return atRest() && slices.Equal(running(), w.serverNames()) }) {
		w.violate(unfinished, "%s", w.describe())
	}

	w.tell("delete the Fleet")
	for name := range workloads {
		w.Scale(name, 0)
	}
	w.pass(time.Second)
	for _, m := range w.Machines() {
		w.doom(m.Name)
	}
	w.MustCall[api.Fleet](http.MethodDelete, "/v1/fleets/"+string(rig.FleetName), nil)
	w.await(func() bool { return len(w.Machines())+len(w.cloud.Servers())+len(w.cloud.Snapshots()) == 0 })
	if len(w.cloud.Servers()) > 0 {
		w.violate(leakedServer, "%s", w.describe())
	}
	if left := w.cloud.Snapshots(); len(left) > 0 {
		w.violate(leakedSnapshot, "%d are left, such as that of %s", len(left), left[0].Server)
	}
	if len(w.Machines()) > 0 {
		w.violate(unfinished, "%s", w.describe())
	}
}
