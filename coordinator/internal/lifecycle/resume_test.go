package lifecycle_test

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

// certifiedUntil returns the end of a certificate that a machine's agent would get now, which none on its disk outlasts.
func certifiedUntil(r *rig.Rig, name api.MachineName) time.Time {
	request, err := certs.ParseRequest(rig.NewEnrolRequest("").CSR)
	r.Must(err)
	signed, err := r.App().CA.SignAgent(request, name, time.Now())
	r.Must(err)
	chain, err := cert.ParseCertsPEM(signed)
	r.Must(err)
	return chain[0].NotAfter
}

// Field case L5. That the data comes back is tested on real machines.
func TestAMachineResumesAfterItsCertificateHasBecomeUseless(t *testing.T) {
	const day = 24 * time.Hour
	for name, resumeAt := range map[string]func(r *rig.Rig, expiry time.Time) time.Time{
		"it has expired": func(_ *rig.Rig, expiry time.Time) time.Time { return expiry.Add(day) },
		"its authority is retired by day 80": func(r *rig.Rig, _ time.Time) time.Time {
			r.MustCall[api.Authority](http.MethodPost, "/v1/ca/rotation", nil)
			r.MustCall[api.Authority](http.MethodDelete, "/v1/ca/rotation", nil)
			return time.Now().Add(80 * day)
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				before := idle(r)
				editNode(r, before.Name, func(n *corev1.Node) { n.Labels["example.com/rack"] = "7" })
				r.Pass(time.Second)
				r.Must(r.Order(before.Name, "suspend"))
				r.AwaitPhase(before.Name, api.Suspended)
				at := resumeAt(r, certifiedUntil(r, before.Name))

				// A running coordinator's timers would make the months take minutes. It gets a while to do harm.
				r.Crash()
				time.Sleep(time.Until(at))
				r.Start()
				r.Pass(15 * time.Minute)
				wantInCloud(r, 0, 1)

				r.Must(r.Order(before.Name, "resume"))
				after := r.AwaitPhase(before.Name, api.Ready)
				wantInCloud(r, 1, 0)
				if after.Server.ID == before.Server.ID || after.Server.PublicIP == before.Server.PublicIP || after.Enrolment.At.Before(at) {
					r.Errorf("want a new server, address and certificate\nbefore: %+v\nafter: %+v", before, after)
				}
				node := r.App().View.Node(before.Name)
				if after.OverlayIP != before.OverlayIP || node.Spec.ProviderID != before.ID.ProviderID() || node.Labels["example.com/rack"] != "7" {
					r.Errorf("it did not come back as itself: %s, %v, %+v", after.OverlayIP, node.Labels, node.Spec)
				}
				r.Scale("web", 1)
				if r.AwaitRunning(1); len(r.Machines()) != 1 {
					r.Errorf("want the pod on the resumed machine:\n%s", r.Summary())
				}
			})
		})
	}
}
