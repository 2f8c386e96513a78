//go:build simulated

package scaling_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"drover.dev/drover/lab/labtest"
)

const coordinator = "system:serviceaccount:drover-system:drover-coordinator"

// The pod is gated, so that nothing is bought for it.
const gatedPod = `{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: a, pod-template-hash: h}, annotations: {%s}},
  spec: {schedulingGates: [{name: wait}], nodeSelector: {kubernetes.io/arch: amd64}, containers: [{name: c, image: %s}]}}`

func TestTheCoordinatorMayWriteOnlyWhatItNeeds(t *testing.T) {
	config, err := clientcmd.BuildConfigFromFlags("", lab.Kubeconfig)
	labtest.Check(t, err)
	config.Impersonate.UserName, config.QPS = coordinator, -1
	as, dryRun := kubernetes.NewForConfigOrDie(config), []string{metav1.DryRunAll}
	for name, annotation := range map[string]string{
		"plain": "", "opted": `drover.dev/start-before-evict: "true"`, "down": `drover.dev/stepped-down-from: set`,
	} {
		lab.Feed(t, "kubectl -n kube-system apply -f -", fmt.Sprintf(gatedPod, name, annotation, lab.Image))
	}
	t.Cleanup(func() { lab.Sh(t, "kubectl -n kube-system delete pods plain opted") })

	// The coordinator deletes a pod that has stepped down from a ReplicaSet which is gone.
	lab.Await(t, "kubectl -n kube-system get pod down 2>&1 || true", "not found")

	pods := as.CoreV1().Pods(metav1.NamespaceSystem)
	remove := func(pod string) error { return pods.Delete(t.Context(), pod, metav1.DeleteOptions{DryRun: dryRun}) }
	patch := func(pod, body string) error {
		_, err := pods.Patch(t.Context(), pod, types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	patchWebhook := func(path, value string) error {
		body := fmt.Appendf(nil, `[{"op": "replace", "path": "/webhooks/0/%s", "value": %s}]`, path, value)
		_, err := as.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(t.Context(), "drover", types.JSONPatchType, body, metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	const stepDown = `{"metadata": {"labels": {"pod-template-hash": null}, "annotations": {"drover.dev/stepped-down-from": "set"}}}`
	// A new policy takes a moment to come into force.
	labtest.Eventually(t, 15*time.Second, func() error {
		for what, err := range map[string]error{
			"step a pod down": patch("opted", stepDown), "keep the webhook": patchWebhook("timeoutSeconds", "1"),
			"evict any pod": pods.EvictV1(t.Context(), &policyv1.Eviction{
				Namespace: metav1.NamespaceSystem, Name: "plain", DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
			}),
			"give a pod its label back": patch("opted", `{"metadata": {"labels": {"pod-template-hash": "i"}, "annotations": {"drover.dev/successor-ready": "true"}}}`),
		} {
			if err != nil {
				return fmt.Errorf("it may not %s: %w", what, err)
			}
		}
		for what, err := range map[string]error{
			"step down a pod that has not opted in": patch("plain", stepDown),
			"opt a pod in":                          patch("plain", `{"metadata": {"annotations": {"drover.dev/start-before-evict": "true"}}}`),
			"delete any pod":                        remove("plain"),
			"delete a pod that has only opted in":   remove("opted"),
			"change an image":                       patch("opted", `{"spec": {"containers": [{"name": "c", "image": "other"}]}}`),
			"remove a label":                        patch("opted", `{"metadata": {"labels": {"app": null}}}`),
			"add an annotation":                     patch("opted", `{"metadata": {"annotations": {"other": "x"}}}`),
			"add a finalizer":                       patch("opted", `{"metadata": {"finalizers": ["example.com/stay"]}}`),
			"have the webhook see Secrets":          patchWebhook("rules/0/resources", `["secrets"]`),
			"have the webhook see kube-system":      patchWebhook("namespaceSelector", `{"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}`),
			"have the webhook fail closed":          patchWebhook("failurePolicy", `"Fail"`),
		} {
			if got := fmt.Sprint(err); !strings.Contains(got, "denied request: Drover") {
				return fmt.Errorf("want it refused to %s, got %s", what, got)
			}
		}
		return nil
	})
}

func TestReadingSecretsCanBeKeptToSomeNamespaces(t *testing.T) {
	lab.Sh(t, `kubectl delete clusterrolebinding drover-pull-secrets
kubectl -n kube-public create rolebinding drover-pull-secrets --clusterrole drover-pull-secrets --serviceaccount drover-system:drover-coordinator`)
	lab.Await(t, "for in in kube-system kube-public; do kubectl auth can-i get secrets -n $in --as "+coordinator+" || true; done", "no\nyes")
	lab.Await(t, "drover doctor || true", "pull secrets are read only where")
}
