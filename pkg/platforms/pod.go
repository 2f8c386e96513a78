package platforms

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Images returns the names of the images that a pod runs.
func Images(pod *corev1.Pod) (images []string) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			images = append(images, containers[i].Image)
		}
	}
	return images
}

// Common returns where all of a pod's images run, given what is known of each.
func Common(pod *corev1.Pod, of func(image string) planner.Images) (common planner.Images) {
	first := true
	for _, image := range Images(pod) {
		switch one := of(image); {
		case one.Unknown != "":
			common.Unknown = one.Unknown
		case first:
			common.Archs, first = slices.Clone(one.Archs), false
		default:
			common.Archs = slices.DeleteFunc(common.Archs, func(a api.Arch) bool { return !slices.Contains(one.Archs, a) })
		}
	}
	// One image that cannot run on amd64 settles the matter, whatever the others turn out to be.
	if len(common.Archs) > 0 && !slices.Contains(common.Archs, api.AMD64) {
		common.Unknown = ""
	}
	if common.Unknown != "" {
		common.Archs = nil
	}
	return common
}
