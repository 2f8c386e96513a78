//go:build simulated

package members

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/lab/imagestest"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
)

func TestPodsAreConfinedWhileAnyMemberIsDead(t *testing.T) {
	registry := imagestest.New()
	server := httptest.NewServer(registry)
	defer server.Close()
	pods := 0
	// Each pod has an image that no member has looked up yet.
	create := func() (took time.Duration, err error) {
		pods++
		image := fmt.Sprint(strings.TrimPrefix(server.URL, "http://"), "/arm-", pods)
		registry.Push(t, image, "arm64")
		start := time.Now()
		pod, err := lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), &corev1.Pod{
			Name: "probe", Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: image}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && !strings.Contains(pod.Spec.Affinity.String(), "arm64") {
			err = fmt.Errorf("pod %d is not kept to arm64", pods)
		}
		return time.Since(start), err
	}
	labtest.Eventually(t, time.Minute, func() error {
		_, err := create()
		return err
	})
	// 0 is the leader.
	for member := range 4 {
		labtest.Must(remote.KillMember.Call(t.Context(), lab.Lab, member))(t)
		var slowest time.Duration
		// Through the election, and the member's return after a second.
		for start := time.Now(); time.Since(start) < 2*time.Second; time.Sleep(50 * time.Millisecond) {
			slowest = max(slowest, labtest.Must(create())(t))
		}
		// A member that does not answer costs one second.
		if t.Logf("member %d killed: the slowest pod took %s", member, slowest); slowest > 2*time.Second {
			t.Error("that is more than one member's time-out can explain")
		}
		awaitMembers(t)
	}
}
