package ingress_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/ingress"
	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

func balanced(spec *api.FleetSpec) { spec.Ingress.LoadBalancers = []string{emulator.Given} }

func awaitTargets(r *rig.Rig, count int) {
	r.Helper()
	r.Until(2*time.Minute, "the load balancer's targets", func() bool { return len(r.Cloud.Targets()) == count })
}

func podsOn(r *rig.Rig, name api.MachineName) int {
	return len(slices.DeleteFunc(r.Cluster.All[corev1.Pod](), func(p *corev1.Pod) bool { return p.Spec.NodeName != string(name) || p.DeletionTimestamp != nil }))
}

func TestAMachineJoinsWhenReadyAndLeavesBeforeItsFirstEviction(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, balanced)
		r.Deploy("web", 1, "1")
		r.Until(time.Minute, "a Ready machine", func() bool {
			ready := len(r.Machines(api.Ready)) == 1
			if !ready && len(r.Cloud.Targets()) > 0 {
				r.Fatal("a machine joined before it was Ready")
			}
			return ready
		})
		awaitTargets(r, 1)
		r.AwaitRunning(1)
		m := r.Machines()[0]
		r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/"+string(m.Name), nil)
		awaitTargets(r, 0)
		if r.Pass(ingress.SettleTime - time.Second); podsOn(r, m.Name) != 1 {
			r.Error("the pod was evicted before the load balancer had let go")
		}
		r.Until(5*time.Second, "the eviction", func() bool { return podsOn(r, m.Name) == 0 })
	})
}

func TestTheLastOldMachineStaysUntilItsReplacementHasWarmedUp(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		fleet := r.ApplyFleet(rig.OnlySmall, balanced)
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		awaitTargets(r, 1)
		old := r.Machines()[0].Name
		r.MustCall[api.Update](http.MethodPost, "/v1/fleets/pool/update", api.UpdateRequest{Image: "ubuntu-22.04"})
		awaitTargets(r, 2)
		if r.Pass(fleet.Spec.Ingress.WarmUpTime() - 5*time.Second); len(r.Cloud.Targets()) != 2 || podsOn(r, old) != 1 {
			r.Fatalf("the old machine stopped serving while the new one was warming up:\n%s", r.Summary())
		}
		r.Until(15*time.Second, "the eviction", func() bool { return podsOn(r, old) == 0 })
		if targets := r.Cloud.Targets(); len(targets) != 1 || targets[0].Name == string(old) {
			r.Errorf("the targets are %v, want only the new machine", targets)
		}
	})
}

func TestAnEditOfTheFleetReachesRunningMachinesAcrossACrash(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("web", 2, "1500m")
		r.AwaitRunning(2)
		awaitOpenings := func(count int) {
			r.Until(2*time.Minute, "the firewall", func() bool {
				return !slices.ContainsFunc(r.Cloud.Servers(), func(s emulator.Server) bool { return len(s.Spec.Open) != count })
			})
		}
		r.ApplyFleet(rig.OnlySmall, balanced, func(s *api.FleetSpec) { s.Ingress.Ports = []api.Port{{Port: 30080}} })
		awaitTargets(r, 2)
		awaitOpenings(2)
		r.Pass(time.Minute)
		// The coordinator dies right after the commit that takes both away.
		died := r.CrashAfter(3)
		_, _ = r.Call[api.Fleet](http.MethodPut, "/v1/fleets/pool", rig.NewFleet(rig.OnlySmall))
		r.Until(time.Minute, "the crash", r.Down)
		died()
		r.Crash()
		r.Start()
		r.ApplyFleet(rig.OnlySmall)
		awaitTargets(r, 0)
		awaitOpenings(1)
		r.Until(time.Minute, "the records", func() bool { return len(r.Machines()[0].Balancers)+len(r.Machines()[1].Balancers) == 0 })
		if r.Cloud.Stats().Created != 2 {
			r.Errorf("the edits replaced machines:\n%s", r.Summary())
		}
	})
}

func TestADrainedMachineStaysOutUntilItIsUncordoned(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, balanced, func(s *api.FleetSpec) { s.Limits.Machines = new(1) })
		r.Deploy("web", 1, "1")
		awaitTargets(r, 1)
		path := "/v1/machines/" + string(r.Machines()[0].Name)
		r.MustCall[api.Machine](http.MethodPost, path+"/drain", struct{}{})
		if r.Pass(5 * time.Minute); len(r.Cloud.Targets()) != 0 || !r.Machines()[0].Held {
			r.Fatalf("a drained machine still gets traffic:\n%s", r.Summary())
		}
		r.MustCall[api.Machine](http.MethodPost, path+"/uncordon", struct{}{})
		awaitTargets(r, 1)
	})
}

func TestAFailureThatLastsIsToldOnceAndRetried(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, balanced)
		r.Deploy("web", 2, "1500m")
		r.Until(time.Minute, "the servers", func() bool { return len(r.Cloud.Servers()) == 2 })
		awaitTargets(r, 2)
		r.Crash()
		for _, server := range r.Cloud.Servers() {
			_, err := r.Cloud.Balance(server.ID, false)
			r.Must(err)
		}
		r.Cloud.Inject(func(f *emulator.Faults) { f.Outage = true })
		r.Start()
		r.Pass(10 * time.Minute)
		told := slices.DeleteFunc(notify.All(r.Store.State()), func(n *api.Notification) bool { return !strings.Contains(n.Subject, "load balancers") })
		if len(told) != 1 {
			r.Errorf("the operator was told %d times, want once", len(told))
		}
		r.Cloud.Inject(func(f *emulator.Faults) { f.Outage = false })
		awaitTargets(r, 2)
	})
}

func TestBadIngressIsRefused(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		port := func(p api.Port) api.Ingress { return api.Ingress{Ports: []api.Port{p}} }
		for want, in := range map[string]api.Ingress{
			"ports[0].port":           port(api.Port{Port: 70000}),
			"ports[0].endPort":        port(api.Port{Port: 90, EndPort: 80}),
			"ports[0].protocol":       port(api.Port{Port: 80, Protocol: "SCTP"}),
			"ports[0].from[0]":        port(api.Port{Port: 80, From: []string{"::/0"}}),
			"write 10.0.0.0/8":        port(api.Port{Port: 80, From: []string{"10.1.2.3/8"}}),
			"that a firewall takes":   {Ports: slices.Repeat([]api.Port{{Port: 80}}, 41)},
			"ingress.warmUp":          {WarmUp: new(api.Duration(time.Hour))},
			`no load balancer "lost"`: {LoadBalancers: []string{"lost"}},
		} {
			_, err := r.Call[api.Fleet](http.MethodPut, "/v1/fleets/pool", rig.NewFleet(func(s *api.FleetSpec) { s.Ingress = in }))
			if !api.Permanent(err) || !strings.Contains(err.Error(), want) {
				r.Errorf("%+v gave %v, want a refusal with %q", in, err, want)
			}
		}
	})
}

func TestANodeThatLeavesItsAddressesToUsGetsItsPublicOne(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		m := r.Machines()[0]
		internal := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: m.OverlayIP.String()}
		r.Cluster.Edit("", string(m.Name), func(node *corev1.Node) {
			node.Annotations = map[string]string{ingress.ProvidedNodeIP: internal.Address}
			node.Spec.Taints = []corev1.Taint{{Key: ingress.UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
			node.Status.Addresses = []corev1.NodeAddress{internal}
		})
		r.Pass(time.Second)
		node := r.Cluster.All[corev1.Node]()[0]
		want := []corev1.NodeAddress{internal, {Type: corev1.NodeExternalIP, Address: m.Server.PublicIP.String()}}
		if !slices.Equal(node.Status.Addresses, want) || len(node.Spec.Taints) > 0 {
			r.Errorf("the Node has %v and %v, want %v and no taint", node.Status.Addresses, node.Spec.Taints, want)
		}
	})
}
