package admission_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/lab/imagestest"
	"drover.dev/drover/pkg/api"
)

func withRegistry(r *rig.Rig) {
	registry := imagestest.New()
	registry.Push(r, "registry.invalid/arm", "arm64")
	registry.Push(r, "registry.invalid/both", "amd64", "arm64")
	registry.Before = func(_ http.ResponseWriter, request *http.Request) bool {
		if request.URL.Host == "silent.invalid" {
			<-request.Context().Done()
		}
		return false
	}
	r.EditEdges = func(e *app.Edges) { e.Registries = registry }
}

func webhooks(r *rig.Rig) (all []registration.MutatingWebhook) {
	for _, c := range r.Cluster.All[registration.MutatingWebhookConfiguration]() {
		all = append(all, c.Webhooks...)
	}
	return all
}

func review(r *rig.Rig, path, namespace, pod string) (admissionv1.AdmissionReview, error) {
	request := &admissionv1.AdmissionRequest{UID: "1", Namespace: namespace}
	request.Object.Raw = []byte(pod)
	return r.As[admissionv1.AdmissionReview](r.Context(), rig.Caller{}, http.MethodPost, path, admissionv1.AdmissionReview{Request: request})
}

func node(arch, zone string) *corev1.Node {
	return &corev1.Node{Name: arch + "-" + zone, Labels: map[string]string{corev1.LabelArchStable: arch, "zone": zone}}
}

var everyNode = []*corev1.Node{node("amd64", "a"), node("amd64", "b"), node("arm64", "a"), node("arm64", "b")}

// admit returns the nodes that a pod may run on once it is patched, or "untouched".
func admit(r *rig.Rig, namespace, pod string) string {
	r.Helper()
	address, err := url.Parse(*webhooks(r)[0].ClientConfig.URL)
	r.Must(err)
	start := time.Now()
	answer, err := review(r, address.Path, namespace, pod)
	if r.Must(err); !answer.Response.Allowed || answer.Response.UID != "1" || time.Since(start) >= 2*time.Second {
		r.Fatalf("after %s: %+v", time.Since(start), answer.Response)
	}
	if answer.Response.Patch == nil {
		return "untouched"
	}
	patch, err := jsonpatch.DecodePatch(answer.Response.Patch)
	r.Must(err)
	data, err := patch.Apply([]byte(pod))
	r.Must(err)
	var patched corev1.Pod
	r.Must(json.Unmarshal(data, &patched))
	var names []string
	for _, n := range everyNode {
		if match, _ := nodeaffinity.GetRequiredNodeAffinity(&patched).Match(n); match {
			names = append(names, n.Name)
		}
	}
	return strings.Join(names, " ")
}

func pod(image, metadata, spec string) string {
	return fmt.Sprintf(`{"metadata":{%s},"spec":{%s"containers":[{"image":%q}]}}`, metadata, spec, image)
}

func terms(terms string) string {
	return `"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[` + terms + `]}}},`
}

func TestWhichPodsAreConfined(t *testing.T) {
	const arm, absent = "registry.invalid/arm", "registry.invalid/absent"
	rig.Run(t, func(r *rig.Rig) {
		check := func(name, namespace, pod, want string) {
			if got := admit(r, namespace, pod); got != want {
				r.Errorf("%s: %s, want %s", name, got, want)
			}
		}
		check("one platform", "shop", pod(arm, "", ""), "arm64-a arm64-b")
		check("both platforms", "shop", pod("registry.invalid/both", "", ""), "untouched")
		check("its own affinity stays", "shop", pod(arm, "", terms(`{},{"matchExpressions":[{"key":"zone","operator":"In","values":["b"]}]}`)), "arm64-b")
		check("a selector is believed", "shop", pod(arm, "", `"nodeSelector":{"kubernetes.io/arch":"amd64"},`), "untouched")
		check("an affinity is believed", "shop", pod(arm, "", terms(`{"matchExpressions":[{"key":"kubernetes.io/arch","operator":"In","values":["amd64"]}]}`)), "untouched")
		check("kube-system", "kube-system", pod(arm, "", ""), "untouched")
		check("a daemon", "shop", pod(arm, `"ownerReferences":[{"kind":"DaemonSet","controller":true}]`, ""), "untouched")
		check("unknown, with one architecture in the cluster", "shop", pod(absent, "", ""), "untouched")
		for _, n := range everyNode {
			r.Cluster.Put(n)
		}
		r.Pass(time.Second)
		check("unknown, with both", "shop", pod(absent, "", ""), "amd64-a amd64-b")
		check("unknown, but it chooses its nodes", "shop", pod(absent, "", `"nodeSelector":{"zone":"a"},`), "untouched")
		check("a silent registry", "shop", pod("silent.invalid/app", "", ""), "untouched")
		if _, err := review(r, "/admission/guess", "shop", pod(arm, "", "")); api.StatusOf(err) != http.StatusNotFound {
			r.Errorf("without the token: %v", err)
		}
	}, withRegistry)
}

func TestTheWebhookFollowsTheCoordinatorsAndTheSetting(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		before := *webhooks(r)[0].ClientConfig.URL
		r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
			cluster := *records.ClusterOf(tx.State)
			cluster.Servers = []string{cluster.Servers[0], "https://second.invalid:7443", "https://third.invalid:7443"}
			records.PutCluster(tx, &cluster)
			return nil
		}))
		r.Crash()
		r.Start()
		all := webhooks(r)
		if len(all) != 2 || *all[0].ClientConfig.URL != before || !strings.HasPrefix(*all[1].ClientConfig.URL, "https://second.invalid:7443/") ||
			*all[0].TimeoutSeconds+*all[1].TimeoutSeconds > 2 || *all[1].FailurePolicy != registration.Ignore {
			r.Fatalf("want two addresses, 2 seconds in all, the token as it was, and failing open: %v", all)
		}
		r.Cluster.Delete(r.Cluster.All[registration.MutatingWebhookConfiguration]()[0])
		r.Until(2*time.Minute, "the webhook to be put back", func() bool { return len(webhooks(r)) == 2 })
		settings := r.MustCall[api.Settings](http.MethodGet, "/v1/settings", nil)
		settings.Spec.Scheduling.Webhook = new(false)
		r.MustCall[api.Settings](http.MethodPut, "/v1/settings", settings)
		r.Until(time.Second, "the webhook to go", func() bool { return len(webhooks(r)) == 0 })
	})
}
