package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func shortOf(name corev1.ResourceName) string {
	switch {
	case name == corev1.ResourcePods:
		return "with no room for another pod"
	case strings.HasPrefix(string(name), attachmentPrefix):
		return "with too few " + string(name)
	}
	return "with too little " + string(name)
}

// explain says why nothing is bought for a group.
func (s *solver) explain(g *group) (reason string, removed []Removed) {
	if g.held != "" {
		return "nothing is bought for it: " + g.held, nil
	}
	total, room := 0, s.dims.zero()
	limits := map[limitHit]string{}
	for _, at := range s.sites {
		unwished, ruledOut := g.wishes.refusal(&at.place), g.rules.refusal(&at.place)
		for _, c := range at.choices {
			cause := unwished
			if cause == "" {
				cause = cmp.Or(s.tooSmall(c.room(room), g.size), ruledOut)
			}
			if cause == "" && c.offer.SoldOut {
				cause = "out of stock"
			}
			if cause == "" {
				hit := s.overLimit(c)
				if _, spelt := limits[hit]; !spelt {
					limits[hit] = cmp.Or(hit.String(), "that would break its rules about other pods once they are all placed")
				}
				cause = limits[hit]
			}
			i := slices.IndexFunc(removed, func(r Removed) bool { return r.Constraint == cause })
			if i < 0 {
				i, removed = len(removed), append(removed, Removed{Constraint: cause})
			}
			removed[i].Offers++
			total++
		}
	}
	if total == 0 {
		return "no Fleet has an offer: apply a Fleet", nil
	}
	slices.SortStableFunc(removed, func(a, b Removed) int { return b.Offers - a.Offers })
	parts := make([]string, len(removed))
	for i, r := range removed {
		parts[i] = fmt.Sprintf("%d %s", r.Offers, r.Constraint)
	}
	if total == 1 {
		return "the only offer cannot be bought for it: " + parts[0], removed
	}
	return fmt.Sprintf("none of %d offers can be bought for it: %s", total, strings.Join(parts, "; ")), removed
}

func (s *solver) tooSmall(room, size vector) string {
	if d := room.lacks(size); d >= 0 {
		return s.shortOf[d]
	}
	if d := slices.IndexFunc(room, func(free float64) bool { return free < 0 }); d >= 0 {
		return s.shortOf[d] + " for their daemons"
	}
	return ""
}
