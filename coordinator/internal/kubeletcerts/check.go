package kubeletcerts

import (
	"errors"
	"fmt"
	"slices"

	certv1 "k8s.io/api/certificates/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

var purposes = map[string]certv1.KeyUsage{
	certv1.KubeAPIServerClientKubeletSignerName: certv1.UsageClientAuth,
	certv1.KubeletServingSignerName:             certv1.UsageServerAuth,
}

func kubeletSigner(name string) bool { return purposes[name] != "" }

// Check returns why a request is not one that this machine's kubelet may make, or nil.
func Check(m *api.Machine, spec certv1.CertificateSigningRequestSpec) error {
	if m.Role != api.Worker || m.Phase.Gone() || m.Phase == api.Deleting {
		return fmt.Errorf("machine %s runs no kubelet of Drover's", m.Name)
	}
	request, err := certs.ParseRequest(spec.Request)
	if err != nil {
		return err
	}
	if want := certs.NodeSubject(m.Name); request.Subject.CommonName != want.CommonName || !slices.Equal(request.Subject.Organization, want.Organization) {
		return fmt.Errorf("the subject %q is not that of machine %s", request.Subject, m.Name)
	}
	for _, usage := range spec.Usages {
		if usage != purposes[spec.SignerName] && usage != certv1.UsageDigitalSignature && usage != certv1.UsageKeyEncipherment {
			return fmt.Errorf("a kubelet has no use for %q from %s", usage, spec.SignerName)
		}
	}
	if len(request.EmailAddresses)+len(request.URIs) > 0 {
		return errors.New("a kubelet's certificate names no e-mail address or URI")
	}
	serving := spec.SignerName == certv1.KubeletServingSignerName
	for _, name := range request.DNSNames {
		if !serving || name != string(m.Name) {
			return fmt.Errorf("the name %s is not that of machine %s", name, m.Name)
		}
	}
	for _, ip := range request.IPAddresses {
		// The kubelet asks for every address of its Node.
		if !serving || !ip.Equal(m.OverlayIP.AsSlice()) && !ip.Equal(m.Server.PublicIP.AsSlice()) {
			return fmt.Errorf("the address %s is not that of machine %s", ip, m.Name)
		}
	}
	return nil
}
