// Package kubeletcerts approves a kubelet's certificate requests, and only where they match its machine's record.
//
// A kubelet's first certificate is asked for through its agent, so the cluster needs no bootstrap token, which would
// be good for any node name.
package kubeletcerts

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	informers "k8s.io/client-go/informers/certificates/v1"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/certificates/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/wake"
)

// labelOwn marks the requests that the coordinator makes. Its cache leaves them out, as a cluster keeps each for an hour.
const labelOwn = "drover.dev/first-certificate"

// Approver watches the cluster's certificate requests.
type Approver struct {
	store    *store.Store
	view     *kube.View
	requests listers.CertificateSigningRequestLister
	changed  wake.Signal
}

// New must be called before the view runs.
func New(s *store.Store, view *kube.View) (*Approver, error) {
	informer := view.Informers.InformerFor(&certv1.CertificateSigningRequest{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return informers.NewFilteredCertificateSigningRequestInformer(client, resync, nil, func(o *metav1.ListOptions) { o.LabelSelector = "!" + labelOwn })
	})
	a := &Approver{store: s, view: view, requests: listers.NewCertificateSigningRequestLister(informer.GetIndexer())}
	_, err := informer.AddEventHandler(kube.OnChange(func(*certv1.CertificateSigningRequest) { a.changed.Notify() }))
	return a, err
}

// Run decides the requests that Drover's kubelets make themselves: serving certificates, and renewals.
func (a *Approver) Run(ctx context.Context) {
	wake.Loop(ctx, 10*time.Second, func(ctx context.Context) {
		all, _ := a.requests.List(labels.Everything()) // a cache does not fail
		for _, request := range all {
			name, fromNode := strings.CutPrefix(request.Spec.Username, certs.NodeUserPrefix)
			m := records.Machines.Get(a.store.State(), api.MachineName(name))
			if len(request.Status.Conditions) > 0 || !fromNode || m == nil || m.Role != api.Worker || !kubeletSigner(request.Spec.SignerName) {
				continue
			}
			if err := a.decide(ctx, request, Check(m, request.Spec)); err != nil && ctx.Err() == nil {
				slog.Warn("cannot decide a certificate request", "request", request.Name, "error", err)
			}
		}
	}, &a.changed)
}

func (a *Approver) decide(ctx context.Context, request *certv1.CertificateSigningRequest, objection error) error {
	verdict := certv1.CertificateSigningRequestCondition{
		Type: certv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "Drover", Message: "It matches the machine's record.",
	}
	if objection != nil {
		verdict.Type, verdict.Message = certv1.CertificateDenied, objection.Error()
	}
	request = request.DeepCopy()
	request.Status.Conditions = append(request.Status.Conditions, verdict)
	_, err := a.view.Client.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	return err
}

// Issue has the cluster sign a client certificate for a machine's kubelet.
func (a *Approver) Issue(ctx context.Context, m *api.Machine, requestPEM []byte) ([]byte, error) {
	spec := certv1.CertificateSigningRequestSpec{
		Request: requestPEM, SignerName: certv1.KubeAPIServerClientKubeletSignerName,
		Usages: []certv1.KeyUsage{certv1.UsageDigitalSignature, certv1.UsageClientAuth},
	}
	if err := Check(m, spec); err != nil {
		return nil, api.Errorf(http.StatusForbidden, "%v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	requests := a.view.Client.CertificatesV1().CertificateSigningRequests()
	request, err := requests.Create(ctx, &certv1.CertificateSigningRequest{
		GenerateName: "drover-" + string(m.Name) + "-", Labels: map[string]string{labelOwn: "true"}, Spec: spec,
	}, metav1.CreateOptions{})
	if err == nil {
		err = a.decide(ctx, request, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for the kubelet's certificate: %w", err)
	}
	var certificate []byte
	_, err = watchtools.Until(ctx, request.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
		o.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, request.Name).String()
		return requests.Watch(ctx, o)
	}}, func(event watch.Event) (bool, error) {
		if latest, ok := event.Object.(*certv1.CertificateSigningRequest); ok {
			certificate = latest.Status.Certificate
		}
		return len(certificate) > 0, nil
	})
	if err != nil {
		return nil, errors.New("the cluster has not signed the kubelet's certificate: check that kube-controller-manager runs with --cluster-signing-key-file")
	}
	return certificate, nil
}
