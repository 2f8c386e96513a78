package drain

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

func TestDoNotDisruptHoldsForGoodOrForATime(t *testing.T) {
	now := time.Unix(100000, 0)
	hourAgo := metav1.NewTime(now.Add(-time.Hour))
	started := corev1.PodStatus{StartTime: &hourAgo}
	for _, tc := range []struct {
		name, value string
		status      corev1.PodStatus
		want        bool
	}{
		{"for good", "true", started, true},
		{"not asked for", "false", started, false},
		{"within its time", "90m", started, true},
		{"after its time", "30m", started, false},
		{"not started yet", "30m", corev1.PodStatus{}, true},
		{"no time at all", "0s", corev1.PodStatus{}, false},
	} {
		pod := &corev1.Pod{Status: tc.status}
		pod.Annotations, pod.OwnerReferences = map[string]string{api.AnnotationDoNotDisrupt: tc.value}, []metav1.OwnerReference{{Controller: new(true)}}
		if why := Protection(pod, now); (why != "") != tc.want {
			t.Errorf("%s: got %q", tc.name, why)
		}
	}
}
