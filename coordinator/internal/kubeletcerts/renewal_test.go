package kubeletcerts

import (
	"testing"

	certv1 "k8s.io/api/certificates/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

func TestAKubeletMayRenewItsOwnCertificateUntilItsMachineIsDeleted(t *testing.T) {
	for _, tc := range []struct {
		subject api.MachineName
		phase   api.Phase
		want    bool
	}{{"a", api.Ready, true}, {"a", api.Draining, true}, {"b", api.Ready, false}, {"a", api.Deleted, false}} {
		key, _ := certs.NewKey()
		request, _ := certs.NewRequest(key, certs.NodeSubject(tc.subject))
		err := Check(&api.Machine{Name: "a", Role: api.Worker, Phase: tc.phase}, certv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certv1.KeyUsage{certv1.UsageDigitalSignature, certv1.UsageClientAuth},
		})
		if (err == nil) != tc.want {
			t.Errorf("for %s while %s: %v", tc.subject, tc.phase, err)
		}
	}
}
