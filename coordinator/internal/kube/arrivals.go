package kube

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// quietEach is a little longer than the 50 ms between two pods of one controller, so that they are planned together.
	quietEach    = 60 * time.Millisecond
	longestQuiet = time.Second
)

// arrivals tells a lone demand for room from a burst, which takes a longer silence to count as over.
type arrivals struct {
	mu   sync.Mutex
	last time.Time
	// recent is about how many came in the burst that last belongs to.
	recent float64
}

// note records a demand for so many pods. Whole workloads are worth waiting for even when a busy API server takes them
// slowly, so a run of them does not fade.
func (a *arrivals) note(now time.Time, pods int32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if gap := now.Sub(a.last); pods <= 1 || gap > longestQuiet {
		a.recent *= math.Exp(-gap.Seconds())
	}
	a.last, a.recent = now, min(a.recent+1, float64(longestQuiet/quietEach+1))
}

// QuietAt returns when the latest burst of new pods and workloads counts as over, if no more come.
func (v *View) QuietAt() time.Time {
	a := &v.arrivals
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last.Add(min(time.Duration(a.recent*float64(quietEach)), longestQuiet))
}

// announced reports whether the pod's owner said beforehand that it would come, which makes it no news.
func announced(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (owner.Kind == "Job" || owner.Kind == "ReplicaSet" && pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "")
}

func (v *View) watchWorkloads() error {
	_, deploymentsErr := v.Informers.Apps().V1().Deployments().Informer().AddEventHandler(onTransition(func(before, after *appsv1.Deployment) {
		if after != nil && after.Status.ObservedGeneration != after.Generation && (before == nil || before.Generation != after.Generation) {
			v.arrivals.note(time.Now(), *cmp.Or(after.Spec.Replicas, new(int32)))
		}
	}))
	_, jobsErr := v.Informers.Batch().V1().Jobs().Informer().AddEventHandler(onTransition(func(before, after *batchv1.Job) {
		if before == nil && after.Status.StartTime == nil {
			v.arrivals.note(time.Now(), *cmp.Or(after.Spec.Parallelism, new(int32)))
		}
	}))
	return errors.Join(deploymentsErr, jobsErr)
}
