// Package drain empties a node through the eviction API, so that disruption budgets hold.
//
// It needs no more than a kubelet's credential. Deadlines, and what follows a drain, are the caller's.
package drain

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"drover.dev/drover/pkg/api"
)

// State is how far a drain has come.
type State string

const (
	// Running means that pods are still there.
	Running State = "Running"
	// Done means that only the node's own daemons are left.
	Done State = "Done"
	// Refused means that a voluntary drain met a pod that it must not evict, or that Kubernetes will not.
	Refused State = "Refused"
)

// Progress is the outcome of one pass.
type Progress struct {
	State State `json:"state"`
	// Left names each pod that is still there, and why.
	Left []string `json:"left,omitempty"`
}

// MaxLeft keeps a report small.
const MaxLeft = 20

func (p *Progress) note(pod *corev1.Pod, why string) {
	if len(p.Left) < MaxLeft {
		p.Left = append(p.Left, fmt.Sprintf("%s/%s %s", pod.Namespace, pod.Name, why))
	}
}

// Drainer drains nodes of one cluster.
type Drainer struct {
	client *rest.RESTClient
}

// New returns a Drainer. It uses a bare REST client because the full one would double the agent's size.
func New(config *rest.Config) (*Drainer, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, policyv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS, config.Timeout = -1, 30*time.Second
	client, err := rest.RESTClientFor(config)
	return &Drainer{client: client}, err
}

// cordonedBy marks a cordon as a drain's, so that calling the drain off leaves an operator's own cordon in place.
const cordonedBy = "drover.dev/cordoned"

// Cordoned reports whether a drain has cordoned the node.
func Cordoned(node *corev1.Node) bool { return node.Annotations[cordonedBy] != "" }

// Cordon closes a node to new pods.
func (d *Drainer) Cordon(ctx context.Context, name api.MachineName) error {
	var node corev1.Node
	err := d.client.Get().Resource("nodes").Name(string(name)).Do(ctx).Into(&node)
	if err == nil && !node.Spec.Unschedulable {
		err = d.patch(ctx, name, `{"metadata":{"annotations":{"`+cordonedBy+`":"true"}},"spec":{"unschedulable":true}}`)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cordon node %s: %w", name, err)
	}
	return nil
}

// Close cordons a node as an operator would, so that no drain's end opens it again.
func (d *Drainer) Close(ctx context.Context, name api.MachineName) error {
	err := d.patch(ctx, name, `{"metadata":{"annotations":{"`+cordonedBy+`":null}},"spec":{"unschedulable":true}}`)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Uncordon opens a node again.
func (d *Drainer) Uncordon(ctx context.Context, name api.MachineName) error {
	return d.patch(ctx, name, `{"metadata":{"annotations":{"`+cordonedBy+`":null}},"spec":{"unschedulable":false}}`)
}

func (d *Drainer) patch(ctx context.Context, name api.MachineName, patch string) error {
	return d.client.Patch(types.MergePatchType).Resource("nodes").Name(string(name)).Body([]byte(patch)).Do(ctx).Error()
}

// Pass cordons the node and asks once for the eviction of each pod. Repeat it until it is Done.
func (d *Drainer) Pass(ctx context.Context, node api.MachineName, voluntary bool) (Progress, error) {
	if err := d.Cordon(ctx, node); err != nil {
		return Progress{}, err
	}
	// Listed after the cordon and from the API server itself, so that a pod that has just landed is seen.
	var pods corev1.PodList
	if err := d.client.Get().Resource("pods").Param("fieldSelector", "spec.nodeName="+string(node)).Do(ctx).Into(&pods); err != nil {
		return Progress{}, fmt.Errorf("list the pods of %s: %w", node, err)
	}
	progress := Progress{State: Done}
	for i := range pods.Items {
		if why := Protection(&pods.Items[i], time.Now()); voluntary && why != "" {
			progress.State = Refused
			progress.note(&pods.Items[i], why)
		}
	}
	if progress.State == Refused {
		return progress, nil
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !Movable(pod) {
			continue
		}
		why := "waits for its successor"
		if !voluntary || pod.DeletionTimestamp != nil || !api.AwaitsSuccessor(pod) {
			why = d.evict(ctx, pod)
		}
		progress.State = Running
		// Waiting will not cure this one, and meanwhile the drain would use up its Fleet's disruption budget.
		if progress.note(pod, why); voluntary && Unexplained(why) {
			progress.State = Refused
			break
		}
	}
	return progress, nil
}

// evict returns why the pod is still there.
func (d *Drainer) evict(ctx context.Context, pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "is shutting down"
	}
	eviction := &policyv1.Eviction{
		APIVersion: "policy/v1", Kind: "Eviction",
		Namespace: pod.Namespace, Name: pod.Name,
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	err := d.client.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
	if err == nil || apierrors.IsNotFound(err) {
		return "is shutting down"
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return "cannot be evicted yet: " + cause.Message
	}
	if apierrors.IsInternalError(err) {
		return unexplained + err.Error()
	}
	return "cannot be evicted yet: " + err.Error()
}

const unexplained = "cannot be evicted: "

// Unexplained reports whether an entry of Progress.Left is an internal error, which is the answer for a pod with two budgets.
func Unexplained(left string) bool { return strings.Contains(left, unexplained) }

// Run repeats Pass, more slowly as time goes on, and hands over each outcome until the node is empty or ctx ends.
func (d *Drainer) Run(ctx context.Context, node api.MachineName, voluntary bool, report func(Progress)) {
	for pause := 250 * time.Millisecond; ; pause = min(pause*3/2, 5*time.Second) {
		progress, err := d.Pass(ctx, node, voluntary)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			progress = Progress{State: Running, Left: []string{err.Error()}}
		}
		report(progress)
		if progress.State == Done {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
