package simulation

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// happen does one thing at random: work for the coordinator, or a fault.
func (w *world) happen() {
	events := []func(int){
		w.scale, w.scale, w.scale, w.scale, w.order, w.order, w.order,
		w.crash, w.crash, w.depose, w.loseKubernetes, w.upsetCloud, w.upsetCloud, w.upsetCloud, w.upsetNetwork, w.breakMachine,
	}
	// Each takes the same from random, so that what the coordinator does cannot change the events that follow.
	events[w.random.IntN(len(events))](w.random.IntN(1 << 20))
}

func (w *world) scale(n int) {
	name, replicas := slices.Sorted(maps.Keys(workloads))[n%len(workloads)], []int32{0, 0, 1, 3, 6, 10, 25}[n/3%7]
	w.tell("scale %s to %d", name, replicas)
	w.Scale(name, replicas)
}

func (w *world) doom(name api.MachineName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.doomed[string(name)] = true
}

func (w *world) order(n int) {
	verb, machines := []string{"suspend", "suspend", "recreate", "delete"}[n%4], w.Machines()
	if suspended := w.Machines(api.Suspended); len(suspended) > 0 && n/4%3 > 0 {
		verb, machines = "resume", suspended
	}
	if len(machines) == 0 {
		return
	}
	m := machines[n/12%len(machines)]
	method, path := http.MethodPost, "/v1/machines/"+string(m.Name)+"/"+verb
	if verb == "delete" {
		method, path = http.MethodDelete, "/v1/machines/"+string(m.Name)
	}
	if verb != "resume" {
		w.doom(m.Name)
	}
	_, err := w.Call[api.Machine](method, path, nil)
	w.tell("%s %s, which is %s: %v", verb, m.Name, m.Phase, err)
}

func (w *world) crash(n int) {
	w.tell("crash after %d steps", 1+n%15)
	disarm := w.CrashAfter(1 + n%15)
	w.after(3*time.Minute, func() { disarm() })
}

// depose leaves the leader running, and in reach of the cloud and the cluster.
func (w *world) depose(n int) {
	if !w.three {
		w.crash(n)
		return
	}
	w.tell("isolate the leader")
	w.after(time.Duration(5+n%90)*time.Second, w.IsolateLeader())
}

func (w *world) loseKubernetes(n int) {
	lasts := time.Duration(1+n%400) * time.Second
	w.tell("the Kubernetes API is away for %s", lasts)
	w.Cluster.SetDown(true)
	w.after(lasts, func() { w.Cluster.SetDown(false) })
}

func (w *world) upsetCloud(n int) {
	some, while := 1+n/10%3, time.Duration(1+n/10%60)*time.Second
	faults := []func(*emulator.Faults){
		func(f *emulator.Faults) { f.LostReplies, f.LostSnapshotReplies = some, some },
		func(f *emulator.Faults) { f.ListLag = while },
		func(f *emulator.Faults) { f.LostReplies, f.ListLag = some, while },
		func(f *emulator.Faults) { f.Throttled = 5 * some },
		func(f *emulator.Faults) { f.FailedCreates, f.FailedSnapshots = some, 1 },
		func(f *emulator.Faults) { f.FailedDeletes = some },
		func(f *emulator.Faults) { f.CreateTime, f.DeleteTime, f.SnapshotTime = while/2, while, 2*while },
		func(f *emulator.Faults) { f.SoldOut = w.fleet().Spec.InstanceTypes[:1] },
		func(f *emulator.Faults) { f.Quota = 1 + some },
		func(f *emulator.Faults) { f.Outage = true },
	}
	w.cloud.Inject(faults[n%len(faults)])
	now, _ := json.Marshal(w.cloud.Faults())
	w.tell("the cloud has %s", now)
	w.after(3*while, func() { w.cloud.Inject(func(f *emulator.Faults) { f.Outage, f.Quota, f.SoldOut = false, 0, nil }) })
}

func (w *world) setFlaky(share float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flaky = share
}

func (w *world) upsetNetwork(n int) {
	lasts := time.Duration(30+n%300) * time.Second
	w.tell("cloud calls are late and lose their replies for %s", lasts)
	w.setFlaky(0.3)
	w.after(lasts, func() { w.setFlaky(0) })
}

// breakMachine happens once, because the coordinator rightly repairs nothing when many machines look dead.
func (w *world) breakMachine(n int) {
	if ready := w.Machines(api.Ready); len(ready) > 0 && !w.broken {
		name := ready[n%len(ready)].Name
		w.tell("power %s off", name)
		w.broken = true
		w.doom(name)
		w.Must(w.Agents.PowerOff(w.Context(), string(name)))
	}
}
