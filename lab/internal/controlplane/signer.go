package controlplane

import (
	"context"

	certv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/lab/fakekube"
	"drover.dev/drover/lab/internal/labca"
	"drover.dev/drover/pkg/certs"
)

// signApproved plays the controller manager's signer until ctx ends. Without a certificate, no agent can drain.
func signApproved(ctx context.Context, cluster *fakekube.Cluster, ca *labca.CA) error {
	client, err := kubernetes.NewForConfig(cluster.Config())
	if err != nil {
		return err
	}
	sign := func(request *certv1.CertificateSigningRequest) {
		conditions := request.Status.Conditions
		if parsed, err := certs.ParseRequest(request.Spec.Request); err == nil && request.Status.Certificate == nil &&
			len(conditions) > 0 && conditions[0].Type == certv1.CertificateApproved {
			request.Status.Certificate, _ = ca.Sign(parsed.Subject, parsed.PublicKey) // the request then stays unsigned
		}
	}
	requests := informers.NewSharedInformerFactory(client, 0).Certificates().V1().CertificateSigningRequests().Informer()
	_, err = requests.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, obj any) {
		if request, ok := obj.(*certv1.CertificateSigningRequest); ok && request.Status.Certificate == nil {
			cluster.Edit("", request.Name, sign)
		}
	}})
	go requests.RunWithContext(ctx)
	return err
}
