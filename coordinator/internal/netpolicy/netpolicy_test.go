package netpolicy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"drover.dev/drover/coordinator/internal/netpolicy"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/agentapi"
)

func warnedOf(r *rig.Rig, why string) (kinds []string) {
	for _, e := range r.Cluster.All[corev1.Event]() {
		if e.Reason == netpolicy.Reason && strings.Contains(e.Message, "NetworkPolicy is not enforced") && strings.Contains(e.Message, why) {
			kinds = append(kinds, e.InvolvedObject.Kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

func TestAPolicyIsEnforcedOrSaidNotToBe(t *testing.T) {
	for _, tc := range []struct {
		name     string
		state    agentapi.PolicyState
		starts   bool
		labelled bool
		why      string
	}{
		{"the enforcer starts", agentapi.PolicyWaiting, true, true, ""},
		{"the enforcer never starts", agentapi.PolicyWaiting, false, true, "not running"},
		{"the kernel cannot", agentapi.PolicyImpossible, false, false, "CONFIG_NFT_QUEUE"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				r.Agents.OnDesired = func(d *agentapi.Desired, report *agentapi.Report) {
					if d.NetworkPolicy {
						report.Policy = tc.state
					}
				}
				labelled := func() bool { return r.Cluster.All[corev1.Node]()[0].Labels[netpolicy.Label] != "" }
				r.ApplyFleet()
				r.Deploy("web", 1, "1")
				r.AwaitRunning(1)
				if r.Pass(time.Minute); labelled() {
					t.Error("the enforcer runs in a cluster without policies")
				}
				r.Cluster.Put(&networkingv1.NetworkPolicy{Namespace: "default", Name: "deny"})
				if r.Pass(time.Second); labelled() != tc.labelled {
					t.Errorf("labelled = %t", labelled())
				}
				if r.Pass(20 * time.Second); tc.starts {
					r.Agents.Tell(r.Machines()[0].Name, func(report *agentapi.Report) { report.Policy = agentapi.PolicyEnforced })
				}
				r.Pass(5 * time.Minute)
				want := []string{"NetworkPolicy", "Node"}
				if tc.starts {
					want = nil
				}
				if got := warnedOf(r, tc.why); !slices.Equal(got, want) {
					t.Errorf("Events about %v, want %v", got, want)
				}
			})
		})
	}
}
