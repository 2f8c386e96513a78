package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/hetzner"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func examine(r *rig.Rig, coordinatorAt string, err error) []api.Finding {
	r.App().Doctor.Connect = func(context.Context, string) (netip.Addr, error) { return netip.MustParseAddr(coordinatorAt), err }
	r.Pass(5 * time.Second)
	return r.MustCall[[]api.Finding](http.MethodPost, "/v1/doctor", nil)
}

func want(r *rig.Rig, findings []api.Finding, check string, level api.Level, words string) {
	r.Helper()
	if !slices.ContainsFunc(findings, func(f api.Finding) bool {
		return f.Check == check && f.Level == level && strings.Contains(f.Message, words) && (f.Fix == "") == (level == api.Passed)
	}) {
		r.Errorf("no %s of %s says %q:\n%+v", level, check, words, findings)
	}
}

func TestEachFaultIsFoundWithItsFix(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Deploy("web", 2, "1500m")
		r.AwaitRunning(2)
		before := examine(r, "203.0.113.7", nil)
		for _, check := range []string{"kubernetes", "addresses", "pod network", "control plane", "cloud controller", "overlay", "coordinator", "credentials", "quota"} {
			want(r, before, check, api.Passed, "")
		}

		first := r.Machines()[0].Name
		r.Agents.Tell(first, func(report *agentapi.Report) { report.Paths = []api.Path{{To: first, State: api.Down}} })
		r.Cluster.Put(&corev1.Node{Name: "plane"})
		r.Cluster.Put(&corev1.Pod{
			Namespace: "kube-system", Name: "ccm",
			Spec: corev1.PodSpec{NodeName: "plane", Containers: []corev1.Container{{Image: "hetznercloud/hcloud-cloud-controller-manager"}}},
		})
		r.Cluster.Put(&corev1.ConfigMap{Namespace: "kube-system", Name: "kube-proxy", Data: map[string]string{"config.conf": "mode: nftables"}})
		flannel := &appsv1.DaemonSet{Namespace: "kube-flannel", Name: "flannel"}
		flannel.Spec.Template.Spec = corev1.PodSpec{NodeSelector: map[string]string{"no": "where"}, Containers: []corev1.Container{{Name: "kube-flannel"}}}
		r.Cluster.Put(flannel)
		r.Pass(2 * time.Minute)
		after := examine(r, "10.0.0.7", nil)
		want(r, after, "certificates", api.Broken, "has not signed")
		want(r, after, "addresses", api.Broken, "no pod CIDR")
		want(r, after, "pod network", api.Broken, "Flannel")
		want(r, after, "network policy", api.Broken, "missing")
		want(r, after, "services", api.Warned, "NodePorts")
		want(r, after, "control plane", api.Broken, "plane")
		want(r, after, "cloud controller", api.Warned, "kube-system/ccm")
		want(r, after, "overlay", api.Broken, "down")
		want(r, after, "coordinator", api.Warned, "private")
	})
}

func TestAFlannelThatUsesTheOverlayPasses(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
			cluster := *records.ClusterOf(tx.State)
			cluster.Network.CNI = api.Flannel
			records.PutCluster(tx, &cluster)
			return nil
		}))
		flannel := &appsv1.DaemonSet{Namespace: "kube-flannel", Name: "flannel"}
		flannel.Spec.Template.Spec.Containers = []corev1.Container{{Name: "kube-flannel", Args: []string{"--iface=drover0"}}}
		r.Cluster.Put(flannel)
		want(r, examine(r, "203.0.113.7", nil), "pod network", api.Passed, "Flannel")
	})
}

func TestTheReportHoldsNoSecret(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		secrets := []string{r.Token[len(r.Token)-20:], "hunter2", "AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "s3cret"}
		findings := examine(r, "203.0.113.7", fmt.Errorf("proxy http://me:hunter2@proxy/?key=s3cret refused %s for %s and %s", r.Token, secrets[2], secrets[3]))
		want(r, findings, "coordinator", api.Warned, "refused")
		for _, secret := range append(secrets, hetzner.Token) {
			if strings.Contains(fmt.Sprint(findings), secret) {
				t.Errorf("%q is in %v", secret, findings)
			}
		}
	})
}

var request = api.TrialRequest{Fleet: rig.NewFleet().Metadata.Name, MaxHourlyCost: 1 << 40, Image: "busybox", Egress: "example.com:443"}

func TestATrialsMachineIsAlwaysDeleted(t *testing.T) {
	for name, tc := range map[string]struct {
		before, then func(*rig.Rig)
		check, words string
		level        api.Level
	}{
		"when it is stopped": {nil, func(r *rig.Rig) { r.MustCall[api.Trial](http.MethodDelete, "/v1/doctor/trial", nil) }, "join", "stopped", api.Warned},
		"when it never boots": {
			func(r *rig.Rig) { r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true }) }, func(*rig.Rig) {}, "join", "machine", api.Broken,
		},
		"when its pod never runs, and the leader dies with nobody watching": {nil, func(r *rig.Rig) {
			r.Pass(time.Minute)
			r.Crash()
			r.Start()
		}, "pod", "did not run", api.Broken},
		"when a test fails": {nil, func(r *rig.Rig) {
			r.Pass(time.Minute)
			r.Cluster.Edit("drover-doctor", string(r.Machines()[0].Name), func(pod *corev1.Pod) {
				pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: "services\negress\n"}}}}
			})
		}, "dns", "cannot resolve", api.Broken},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				if r.ApplyFleet(rig.QuickScaleDown); tc.before != nil {
					tc.before(r)
				}
				r.Pass(5 * time.Second)
				trial := r.MustCall[api.Trial](http.MethodPost, "/v1/doctor/trial", request)
				if _, err := r.Call[api.Trial](http.MethodPost, "/v1/doctor/trial", request); api.StatusOf(err) != http.StatusConflict {
					t.Errorf("a second trial at once: %v", err)
				}
				r.Pass(time.Second)
				tc.then(r)
				r.Until(time.Hour, "the end", func() bool {
					trial, _ = r.Call[api.Trial](http.MethodGet, "/v1/doctor/trial", nil)
					return trial.Done
				})
				want(r, trial.Findings, tc.check, tc.level, tc.words)
				if servers, machines := r.Cloud.Servers(), r.MustCall[[]api.Machine](http.MethodGet, "/v1/machines?all=true", nil); len(servers) != 0 || len(machines) != 1 {
					t.Errorf("%d servers are left, and %d machines were bought", len(servers), len(machines))
				}
			})
		})
	}
}

func TestATrialBuysNothingThatWasNotAgreed(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Pass(5 * time.Second)
		dearer, noPort, noFleet := request, request, request
		dearer.MaxHourlyCost = r.MustCall[api.TrialOffer](http.MethodGet, "/v1/doctor/offer", nil).Offer.HourlyCost / 2
		noPort.Egress, noFleet.Fleet = "example.com", "other"
		for _, bad := range []api.TrialRequest{dearer, noPort, noFleet} {
			_, err := r.Call[api.Trial](http.MethodPost, "/v1/doctor/trial", bad)
			if _, refused := errors.AsType[*api.Error](err); !refused || len(r.Machines()) > 0 {
				t.Errorf("%+v: got %v", bad, err)
			}
		}
	})
}
