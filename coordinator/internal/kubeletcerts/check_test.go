package kubeletcerts_test

import (
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"testing"

	certv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"drover.dev/drover/coordinator/internal/kubeletcerts"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

func TestOnlyARequestThatMatchesTheRecordIsApproved(t *testing.T) {
	type request struct {
		machine api.Machine
		subject pkix.Name
		names   []string
		ips     []net.IP
		signer  string
		usage   certv1.KeyUsage
	}
	client := func(r *request) {
		r.signer, r.usage, r.names, r.ips = certv1.KubeAPIServerClientKubeletSignerName, certv1.UsageClientAuth, nil, nil
	}
	keyPEM, _ := certs.NewKey()
	key, _ := keyutil.ParsePrivateKeyPEM(keyPEM)
	for _, tc := range []struct {
		name     string
		edit     func(*request)
		approved bool
	}{
		{"serving, for its own name and overlay address", func(*request) {}, true},
		{"client, for itself", client, true},
		{"serving, with another node's address too", func(r *request) { r.ips = append(r.ips, net.IPv4(10, 208, 0, 3)) }, false},
		{"serving, for the API server's name", func(r *request) { r.names = append(r.names, "kubernetes.default.svc") }, false},
		{"serving, usable as a client", func(r *request) { r.usage = certv1.UsageClientAuth }, false},
		{"client, for another node", func(r *request) { client(r); r.subject = certs.NodeSubject("b") }, false},
		{"client, in the administrators' group", func(r *request) { client(r); r.subject.Organization = []string{"system:nodes", "system:masters"} }, false},
		{"for a deleted machine", func(r *request) { r.machine.Phase = api.Deleted }, false},
		{"for an adopted host", func(r *request) { client(r); r.machine.Role = api.Adopted }, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := request{
				machine: api.Machine{Name: "a", Role: api.Worker, Phase: api.Joined, OverlayIP: netip.MustParseAddr("10.208.0.2")},
				subject: certs.NodeSubject("a"), names: []string{"a"}, ips: []net.IP{net.IPv4(10, 208, 0, 2)},
				signer: certv1.KubeletServingSignerName, usage: certv1.UsageServerAuth,
			}
			tc.edit(&r)
			pem, err := cert.MakeCSR(key, &r.subject, r.names, r.ips)
			if err != nil {
				t.Fatal(err)
			}
			spec := certv1.CertificateSigningRequestSpec{Request: pem, SignerName: r.signer, Usages: []certv1.KeyUsage{certv1.UsageDigitalSignature, r.usage}}
			if err := kubeletcerts.Check(&r.machine, spec); (err == nil) != tc.approved {
				t.Errorf("objection = %v, want approved = %v", err, tc.approved)
			}
		})
	}
}
