// Package admission is the webhook that keeps a new pod off the nodes that cannot run its images.
//
// It never refuses a pod, and the API server carries on without it when it does not answer.
package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/images"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
)

const (
	// lookupTime is how long a pod waits for its registries, at all coordinators together.
	lookupTime = 1500 * time.Millisecond
	// mostBytes is twice the API server's own limit on an object.
	mostBytes = 6 << 20
	// Annotation tells the reader of a pod where its node affinity came from.
	Annotation = "drover.dev/architecture"
)

// Webhook answers on every member, and is installed by the leader.
type Webhook struct {
	Store  *store.Store
	View   *kube.View
	Images *images.Inspector
	CA     *pki.CA
}

// Register adds the path that the API server calls.
func (h *Webhook) Register(mux *http.ServeMux) { mux.HandleFunc("POST "+pathPrefix+"{token}", h.serve) }

func (h *Webhook) serve(w http.ResponseWriter, r *http.Request) {
	state := h.Store.State()
	if !isToken(state, r.PathValue("token")) {
		web.Fail(w, api.Errorf(http.StatusNotFound, "this is not the webhook's address"))
		return
	}
	var review admissionv1.AdmissionReview
	var pod corev1.Pod
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, mostBytes)).Decode(&review) != nil || review.Request == nil ||
		json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
		web.Fail(w, api.Errorf(http.StatusBadRequest, "send an AdmissionReview of a pod"))
		return
	}
	pod.Namespace = review.Request.Namespace
	// The API server calls each coordinator in turn.
	turns := min(max(len(records.ClusterOf(state).Servers), 1), mostAddresses)
	ctx, cancel := context.WithTimeout(r.Context(), lookupTime/time.Duration(turns))
	defer cancel()
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	var err error
	if archs, why := h.confine(ctx, &pod); len(archs) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = patch(&pod, archs, why)
	}
	web.Reply(w, admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}, err)
}

// confine returns the architectures that a pod has to be kept to, if any, and why.
func (h *Webhook) confine(ctx context.Context, pod *corev1.Pod) (archs []api.Arch, why string) {
	// A pod that is tied to its node would only stay Pending instead.
	if pod.Namespace == metav1.NamespaceSystem || pod.Spec.NodeName != "" || drain.Daemon(pod) || planner.NamesArch(pod) ||
		pod.Spec.NodeSelector[betaArchLabel] != "" || pod.Spec.OS != nil && pod.Spec.OS.Name != corev1.Linux {
		return nil, ""
	}
	h.Images.Await(ctx, []*corev1.Pod{pod})
	switch found := h.Images.Of(pod); {
	case found.Unknown == "" && (!slices.Contains(found.Archs, api.AMD64) || !slices.Contains(found.Archs, api.ARM64)):
		return found.Archs, "its images run on no other"
	case found.Unknown != "" && !h.Images.Asking(pod) && !choosesNodes(pod) && h.mixed():
		return []api.Arch{api.AMD64}, "assumed, as " + found.Unknown
	}
	return nil, ""
}

// betaArchLabel is how old charts state an architecture.
const betaArchLabel = "beta.kubernetes.io/arch"

// choosesNodes reports whether a pod may mean to run on Arm without naming it, by way of a Fleet or a host.
func choosesNodes(pod *corev1.Pod) bool {
	for key := range pod.Spec.NodeSelector {
		if key != corev1.LabelOSStable {
			return true
		}
	}
	a := pod.Spec.Affinity
	return a != nil && (a.PodAffinity != nil || a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil)
}

// mixed reports whether the cluster has workers of both architectures, so that a guess is better than none.
func (h *Webhook) mixed() bool {
	has := map[api.Arch]bool{}
	for _, node := range h.View.Nodes() {
		if _, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]; !controlPlane {
			has[api.Arch(node.Labels[corev1.LabelArchStable])] = true
		}
	}
	return has[api.AMD64] && has[api.ARM64]
}

func patch(pod *corev1.Pod, archs []api.Arch, why string) ([]byte, error) {
	type operation[T any] struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value T      `json:"value"`
	}
	requirement := corev1.NodeSelectorRequirement{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn}
	for _, arch := range archs {
		requirement.Values = append(requirement.Values, string(arch))
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, Annotation, fmt.Sprintf("%s: %s", strings.Join(requirement.Values, ", "), why))
	affinity := kube.Requiring(pod.Spec.Affinity, requirement)
	// As little as possible is replaced: a newer API server has fields that this program would drop.
	var confined any = operation[*corev1.Affinity]{"add", "/spec/affinity", affinity}
	if pod.Spec.Affinity != nil {
		confined = operation[*corev1.NodeAffinity]{"add", "/spec/affinity/nodeAffinity", affinity.NodeAffinity}
	}
	return json.Marshal([]any{confined, operation[map[string]string]{"add", "/metadata/annotations", pod.Annotations}})
}
