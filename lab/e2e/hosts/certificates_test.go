//go:build real

package hosts

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/labtest"
)

func (h host) keyPair(t *testing.T, files string) tls.Certificate {
	t.Helper()
	text := []byte(h.sh(t, "cat "+files))
	pair, err := tls.X509KeyPair(text, text)
	labtest.Check(t, err)
	return pair
}

// rotateKubeletCertificates ages both certificates to their last day, and expects the kubelet to get new ones.
func rotateKubeletCertificates(t *testing.T, h host, pod string) {
	t.Helper()
	// Or kube-controller-manager would approve the client's too, which it does not in every cluster.
	lab.Sh(t, "kubectl delete clusterrolebinding kubeadm:node-autoapprove-certificate-rotation")
	ca := host{name: "control-plane"}.keyPair(t, "/etc/kubernetes/pki/ca.crt /etc/kubernetes/pki/ca.key")
	files := []string{"/var/lib/kubelet/pki/kubelet-client-current.pem", "/var/lib/kubelet/pki/kubelet-server-current.pem"}
	container, ends := containerOf(t, pod), time.Now().Add(24*time.Hour)
	for _, file := range files {
		pair := h.keyPair(t, file)
		pair.Leaf.NotBefore, pair.Leaf.NotAfter = ends.AddDate(-1, 0, 0), ends
		aged, err := x509.CreateCertificate(rand.Reader, pair.Leaf, ca.Leaf, pair.Leaf.PublicKey, ca.PrivateKey)
		labtest.Check(t, err)
		lab.Feed(t, h.command(fmt.Sprintf("key=$(sed -n '/BEGIN.*KEY/,$p' %s); { cat; echo \"$key\"; } >%[1]s", file)),
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: aged})))
	}
	h.sh(t, "systemctl restart drover-kubelet")
	labtest.Eventually(t, patience, func() error {
		for _, file := range files {
			if leaf := h.keyPair(t, file).Leaf; !leaf.NotAfter.After(ends) {
				return fmt.Errorf("%s still ends at %s", file, leaf.NotAfter)
			}
		}
		// The API server checks the serving certificate, and the kubelet uses the other to ask who is calling.
		_, err := lab.Try("kubectl exec "+pod+" -- true", "")
		return err
	})
	approvals := lab.Sh(t, `kubectl get csr -o jsonpath='{range .items[?(@.spec.username=="system:node:%s")]}{.spec.signerName} {.status.conditions[*].reason}{"\n"}{end}'`, h.name)
	if strings.Count(approvals, "kubelet-serving Drover") != 2 || strings.Count(approvals, "client-kubelet Drover") != 1 {
		t.Errorf("want Drover's approval of the first serving certificate and of both renewals, got:\n%s", approvals)
	}
	if now := containerOf(t, pod); now != container {
		t.Errorf("container %s became %s", container, now)
	}
}
