package capacity

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const storedLessons store.Table[string, lesson] = "allocatable"

// lessonKey has the Fleet in it because a Fleet's image and script change what a type offers.
type lessonKey struct {
	Fleet        api.FleetName    `json:"fleet"`
	InstanceType api.InstanceType `json:"instanceType"`
}

func (k lessonKey) String() string { return fmt.Sprintf("%s/%s", k.Fleet, k.InstanceType) }

// lesson is what real nodes of a type registered with.
type lesson struct {
	lessonKey
	// Basis is the reserve and the disk that they had. With others, the lesson does not hold.
	Basis       string              `json:"basis"`
	Allocatable corev1.ResourceList `json:"allocatable"`
}

func basis(o *api.Offer, scheduling api.Scheduling) string {
	reserve := scheduling.Reserve(o.Memory)
	return fmt.Sprintf("%s,%s,%dGi", &reserve.CPU, &reserve.Memory, o.DiskGiB)
}

func (l *lesson) about(o *api.Offer, scheduling api.Scheduling) corev1.ResourceList {
	if l == nil || l.Basis != basis(o, scheduling) {
		return nil
	}
	return l.Allocatable
}

// seen returns the least that the new nodes of each type offer.
func (s *Survey) seen(state *store.State, now time.Time) map[lessonKey]*lesson {
	seen, scheduling := map[lessonKey]*lesson{}, records.SettingsOf(state).Scheduling
	for _, m := range records.Running(state) {
		if m.SelfManaged() || !now.Before(m.JoinBy) || records.Fleets.Get(state, m.Fleet) == nil {
			continue
		}
		node, key := s.View.NodeOf(m), lessonKey{m.Fleet, m.InstanceType}
		if node == nil || node.Status.Allocatable.Memory().IsZero() {
			continue
		}
		if seen[key] == nil {
			seen[key] = &lesson{lessonKey: key, Basis: basis(&m.Offer, scheduling), Allocatable: corev1.ResourceList{}}
		}
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			amount := node.Status.Allocatable[name]
			if least, known := seen[key].Allocatable[name]; !amount.IsZero() && (!known || amount.Cmp(least) < 0) {
				seen[key].Allocatable[name] = amount
			}
		}
	}
	return seen
}

// lessons does not wait for Learn: the plan that finds a node too small must not buy its type again.
func (s *Survey) lessons(state *store.State, now time.Time) map[lessonKey]*lesson {
	lessons := s.seen(state, now)
	for _, l := range storedLessons.All(state) {
		if lessons[l.lessonKey] == nil {
			lessons[l.lessonKey] = l
		}
	}
	return lessons
}

// Learn stores what new nodes have registered with, so that it outlasts them and this coordinator.
func (s *Survey) Learn(ctx context.Context, st *store.Store) error {
	state := st.State()
	var news, obsolete []*lesson
	for key, l := range s.seen(state, time.Now()) {
		if old := storedLessons.Get(state, key.String()); old == nil || old.Basis != l.Basis || !equality.Semantic.DeepEqual(old.Allocatable, l.Allocatable) {
			news = append(news, l)
		}
	}
	for _, l := range storedLessons.All(state) {
		if records.Fleets.Get(state, l.Fleet) == nil {
			obsolete = append(obsolete, l)
		}
	}
	if len(news)+len(obsolete) == 0 {
		return nil
	}
	return st.Update(ctx, func(tx *store.Tx) error {
		for _, l := range news {
			storedLessons.Put(tx, l.String(), l)
		}
		for _, l := range obsolete {
			storedLessons.Delete(tx, l.String())
		}
		return nil
	})
}
