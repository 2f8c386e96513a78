package controlplane

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/deploy"
	"drover.dev/drover/lab/fakekube"
)

// StartStandIn serves a Kubernetes in memory until ctx ends. It runs no controller but the signer, and checks no credential.
func StartStandIn(ctx context.Context, dir, kubeconfig string) (url string, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	url = "https://" + listener.Addr().String()
	ca, err := writeCredentials(dir, kubeconfig, url)
	if err != nil {
		return "", errors.Join(err, listener.Close())
	}
	cluster := fakekube.New()
	cluster.PodRange = netip.MustParsePrefix(PodCIDR)
	// What `drover-coordinator init` expects of the controller manager.
	cluster.Put(&corev1.ConfigMap{Namespace: metav1.NamespaceSystem, Name: "kube-root-ca.crt", Data: map[string]string{"ca.crt": string(ca.Cert)}})
	cluster.Put(&corev1.Secret{
		Namespace: deploy.Namespace, Name: deploy.Coordinator, Data: map[string][]byte{corev1.ServiceAccountTokenKey: []byte("any")},
	})
	server := &http.Server{Handler: cluster.Handler(), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		_ = server.ServeTLS(listener, filepath.Join(dir, "admin.crt"), filepath.Join(dir, "admin.key"))
	}()
	return url, signApproved(ctx, cluster, ca)
}
