package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/platforms"
	"drover.dev/drover/pkg/wake"
)

const (
	// Patience is how long a pod's purchase waits for its registry.
	Patience   = 3 * time.Second
	lookupTime = 15 * time.Second
	// fresh is how long a tag is taken not to have moved.
	fresh = 10 * time.Minute
	// perRegistry lookups run at once. Each registry has its own, so that a slow one holds up no other.
	perRegistry = 8
	mostEntries = 10000
)

var retryPause = wake.Backoff{First: 30 * time.Second, Longest: 30 * time.Minute}

// Inspector looks images up in the background and remembers the answers. Only Await ever waits.
type Inspector struct {
	// Changed is notified when a lookup has ended.
	Changed wake.Signal

	transport http.RoundTripper
	secrets   typedcorev1.SecretsGetter

	mu      sync.Mutex
	entries map[source]*entry
	slots   map[string]chan struct{}
}

// source is an image and the right to see it: one namespace's secrets tell another nothing.
type source struct {
	image, namespace string
	// secrets are names, separated by slashes.
	secrets string
}

type entry struct {
	found
	err      error
	failures int
	// started is set while a lookup is under way.
	started, due, used time.Time
}

// New returns an inspector. With no transport it looks nothing up.
func New(transport http.RoundTripper, secrets typedcorev1.SecretsGetter) *Inspector {
	return &Inspector{transport: transport, secrets: secrets, entries: map[source]*entry{}, slots: map[string]chan struct{}{}}
}

// Of returns what is known of a pod's images, and starts the lookups that are due.
func (i *Inspector) Of(pod *corev1.Pod) planner.Images { return i.combine(pod, i.entry) }

var errNotAsked = errors.New("only an admin's plan asks a registry")

// Known is Of for a pod that must cause no lookup and no use of a pull secret.
func (i *Inspector) Known(pod *corev1.Pod) planner.Images {
	return i.combine(pod, func(from source) *entry { return cmp.Or(i.entries[from], &entry{err: errNotAsked}) })
}

func (i *Inspector) combine(pod *corev1.Pod, entryOf func(source) *entry) planner.Images {
	if i.transport == nil {
		return planner.Images{Unknown: "this coordinator asks no registries"}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return platforms.Common(pod, func(image string) planner.Images {
		switch e := entryOf(sourceOf(pod, image)); {
		case e.archs != nil:
			return planner.Images{Archs: e.archs}
		case e.err != nil:
			return planner.Images{Unknown: fmt.Sprintf("the image %s cannot be inspected: %v", image, e.err)}
		}
		return planner.Images{Unknown: fmt.Sprintf("the registry of %s has not answered yet", image)}
	})
}

// Asking reports whether an answer about the pod's images is on its way and worth waiting for.
func (i *Inspector) Asking(pod *corev1.Pod) bool {
	if i.transport == nil || planner.NamesArch(pod) {
		return false
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	asking := false
	for _, image := range platforms.Images(pod) {
		e := i.entry(sourceOf(pod, image))
		asking = asking || e.failures == 0 && time.Since(e.started) < Patience
	}
	return asking
}

// Await waits for the answers about the pods' images, until ctx ends and at most for Patience.
func (i *Inspector) Await(ctx context.Context, pods []*corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	changed, stop := wake.Listen(&i.Changed)
	defer stop()
	for pods = slices.Clone(pods); ctx.Err() == nil; {
		if pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !i.Asking(pod) }); len(pods) == 0 {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func sourceOf(pod *corev1.Pod, image string) source {
	from := source{image: image}
	for _, secret := range pod.Spec.ImagePullSecrets {
		from.namespace, from.secrets = pod.Namespace, strings.TrimPrefix(from.secrets+"/"+secret.Name, "/")
	}
	return from
}

func (i *Inspector) entry(from source) *entry {
	now, e := time.Now(), i.entries[from]
	if e == nil {
		i.makeRoom()
		e = &entry{}
		i.entries[from] = e
	}
	if e.used = now; !e.started.IsZero() || now.Before(e.due) {
		return e
	}
	ref, err := name.ParseReference(from.image)
	if err != nil {
		e.err, e.due = errNoName, now.Add(retryPause.Longest)
		return e
	}
	registry := ref.Context().RegistryStr()
	if i.slots[registry] == nil {
		i.slots[registry] = make(chan struct{}, perRegistry)
	}
	e.started = now
	go i.refresh(e, from, ref, e.found, i.slots[registry])
	return e
}

// makeRoom forgets the half of a full cache that was used longest ago.
func (i *Inspector) makeRoom() {
	if len(i.entries) < mostEntries {
		return
	}
	byUse := slices.SortedFunc(maps.Keys(i.entries), func(a, b source) int { return i.entries[a].used.Compare(i.entries[b].used) })
	for _, from := range byUse[:mostEntries/2] {
		delete(i.entries, from)
	}
	clear(i.slots)
}

func (i *Inspector) refresh(e *entry, from source, ref name.Reference, before found, slots chan struct{}) {
	// The answer serves later pods too, so it does not end with the request that asked first.
	ctx, cancel := context.WithTimeout(context.Background(), lookupTime)
	defer cancel()
	answer, err := before, errSilent
	select {
	case slots <- struct{}{}:
		answer, err = i.lookUp(ctx, from, ref, before)
		<-slots
	case <-ctx.Done():
	}
	i.mu.Lock()
	if e.started, e.err = (time.Time{}), err; err == nil {
		e.found, e.failures, e.due = answer, 0, time.Now().Add(fresh)
	} else {
		// What was known stays: it is better than a guess.
		e.failures++
		e.due = time.Now().Add(retryPause.After(e.failures))
	}
	i.mu.Unlock()
	i.Changed.Notify()
}
