// Package registry asks image registries which architectures pods can run on, with the user's own Docker logins.
package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/platforms"
)

const (
	// patience is for all images together.
	patience = 15 * time.Second
	atOnce   = 16
)

type answer struct {
	archs []api.Arch
	err   error
}

// Inspect looks up the images of the pods that name no architecture, and returns what planner.Input.Images takes.
func Inspect(ctx context.Context, pods []*corev1.Pod) func(*corev1.Pod) planner.Images {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := map[string]*answer{}
	var lookups errgroup.Group
	lookups.SetLimit(atOnce)
	for _, pod := range pods {
		for _, image := range platforms.Images(pod) {
			if answers[image] == nil && !planner.NamesArch(pod) {
				a := &answer{}
				answers[image] = a
				lookups.Go(func() error {
					a.archs, a.err = lookUp(ctx, image)
					return nil
				})
			}
		}
	}
	_ = lookups.Wait() // each failure is in its answer
	return func(pod *corev1.Pod) planner.Images {
		return platforms.Common(pod, func(image string) planner.Images {
			a := answers[image]
			if a.err != nil {
				return planner.Images{Unknown: fmt.Sprintf("%s: %v", image, a.err)}
			}
			return planner.Images{Archs: a.archs}
		})
	}
}

func lookUp(ctx context.Context, image string) ([]api.Arch, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	manifest, err := remote.Get(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, err
	}
	return platforms.Of(manifest)
}
