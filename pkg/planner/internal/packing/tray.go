package packing

import "math"

// tray is the one bin that is being filled.
type tray struct {
	items []Item
	// cappers lists, for each counter, the items that cap it, with the cap.
	cappers [][]Part
	free    []float64
	take    []int
	counts  []int
}

func newTray(items []Item) tray {
	t := tray{items: items, take: make([]int, len(items))}
	counters := 0
	for _, item := range items {
		if t.free == nil {
			t.free = make([]float64, len(item.Size))
		}
		for _, tallies := range [][]Tally{item.Adds, item.Caps} {
			for _, tally := range tallies {
				counters = max(counters, tally.Counter+1)
			}
		}
	}
	t.counts, t.cappers = make([]int, counters), make([][]Part, counters)
	for i, item := range items {
		for _, c := range item.Caps {
			t.cappers[c.Counter] = append(t.cappers[c.Counter], Part{i, c.N})
		}
	}
	return t
}

func (t *tray) reset(room []float64) {
	copy(t.free, room)
	clear(t.take)
	clear(t.counts)
}

// alone returns how many of an item its own caps allow in one bin.
func (t *tray) alone(i int) int {
	most := math.MaxInt32
	for _, add := range t.items[i].Adds {
		for _, c := range t.items[i].Caps {
			if c.Counter == add.Counter {
				most = min(most, c.N/add.N)
			}
		}
	}
	return most
}

// room returns how many more of an item fit, up to most.
func (t *tray) room(i, most int) int {
	item := &t.items[i]
	most = fitting(item.Size, t.free, most)
	if most <= 0 {
		return 0
	}
	for _, c := range item.Caps {
		if t.counts[c.Counter] > c.N {
			return 0
		}
	}
	for _, add := range item.Adds {
		for _, c := range t.cappers[add.Counter] {
			if c.Item == i || t.take[c.Item] > 0 {
				most = min(most, (c.Count-t.counts[add.Counter])/add.N)
			}
		}
	}
	return max(most, 0)
}

// put adds n of an item, or takes them out when n is negative.
func (t *tray) put(i, n int) {
	item := &t.items[i]
	t.take[i] += n
	addScaled(t.free, item.Size, -float64(n))
	for _, add := range item.Adds {
		t.counts[add.Counter] += add.N * n
	}
}

func partsOf(take []int) (parts []Part) {
	for i, n := range take {
		if n > 0 {
			parts = append(parts, Part{i, n})
		}
	}
	return parts
}
