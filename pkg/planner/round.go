package planner

import (
	"slices"
	"strconv"
)

// round drafts a place for the waiting pods, buys machines for them, and then checks the whole plan against the
// machines that were really bought: a new one can upset a spread that held without it. It reports whether the plan
// has changed.
func (s *solver) round(relaxed bool) bool {
	s.restock()
	d := draft{solver: s, relaxed: relaxed, opened: map[*tally]int{}}
	d.run()
	s.undo(s.moves)
	s.undo(d.moves)
	for _, h := range s.buy(d.parcels) {
		s.hosts = append(s.hosts, h)
		s.charge(h.bought, 1)
	}
	moves := slices.Grow(s.moves, len(d.moves))
	for _, m := range d.moves {
		if m.parcel != nil && m.copy < len(m.parcel.hosts) {
			m.host = m.parcel.hosts[m.copy]
		}
		if m.host != nil {
			m.pod, m.group.waiting = m.group.waiting[0], m.group.waiting[1:]
			moves = append(moves, m)
		}
	}
	changed := len(moves) > len(s.moves)
	for {
		for _, h := range s.hosts[len(s.in.Nodes):] {
			s.boot(h)
		}
		// A machine that got no pod is not bought, and then is no domain of a spread either.
		if moves = s.carryOut(moves); !s.dropEmpty(moves) {
			break
		}
		s.undo(moves)
	}
	for _, h := range s.hosts[len(s.in.Nodes):] {
		s.shrink(h)
	}
	s.moves = moves
	return changed
}

// undo gives back the room that moves took, and sets the tallies back to before the plan.
func (s *solver) undo(moves []move) {
	s.peers.restore(s.start)
	for _, m := range moves {
		if m.host != nil {
			m.host.free.add(m.group.size, 1)
		}
	}
}

// boot makes an empty node of a machine that is bought.
func (s *solver) boot(h *host) {
	if h.free = slices.Clone(h.bought.free); len(s.peers.tallies) == 0 {
		return
	}
	s.named++
	s.locate(h, unnamed+strconv.Itoa(s.named))
	for _, daemon := range h.bought.site.residents {
		daemon.enter(&h.place)
	}
}

// carryOut makes the moves that the scheduler would accept, and returns them. One that is refused is tried again after
// the others, and in the end its pod waits again.
func (s *solver) carryOut(moves []move) []move {
	made := make([]move, 0, len(moves))
	for before := -1; before < len(made); {
		before = len(made)
		moves = slices.DeleteFunc(moves, func(m move) bool {
			if m.host.closed || m.group.held != "" || s.refusal(m.group, m.host) != "" {
				return false
			}
			s.occupy(m.group, m.host)
			made = append(made, m)
			return true
		})
	}
	for _, m := range moves {
		m.group.waiting = append(m.group.waiting, m.pod)
	}
	return made
}

func (s *solver) dropEmpty(moves []move) (dropped bool) {
	used, before := map[*host]bool{}, len(s.hosts)
	for _, m := range moves {
		used[m.host] = true
	}
	s.hosts = slices.DeleteFunc(s.hosts, func(h *host) bool {
		if h.bought != nil && !used[h] {
			s.charge(h.bought, -1)
			return true
		}
		return false
	})
	return len(s.hosts) < before
}

// shrink swaps a machine that lost some of its pods for a smaller one.
func (s *solver) shrink(h *host) {
	was := h.bought
	taken := slices.Clone(was.free).add(h.free, -1)
	if c := was.site.cheapest(taken); c != nil && c.price < was.price && c.offer.CPU <= was.offer.CPU && c.offer.GPUs <= was.offer.GPUs {
		h.bought, h.free = c, slices.Clone(c.free).add(taken, -1)
		s.charge(was, -1)
		s.charge(c, 1)
	}
}
