package packing

import (
	"cmp"
	"slices"
)

const (
	// mostItems is how many distinct items are solved as one: the programme's cost grows with their cube.
	mostItems = 128
	// sliceItems is the size of the slices of a larger problem.
	sliceItems = 48
	// slicedEffort is how many times the usual work all slices get together.
	slicedEffort = 4
)

// solveInSlices deals the items into slices that each resemble the whole, solves those, and then solves the worst
// filled bins of all of them again as one problem.
func solveInSlices(p Problem) []Load {
	parts := deal(p.Items)
	work := slicedEffort * effort(p) / (len(parts) + 1)
	var loads []Load
	spare := slices.Clone(p.Limits)
	missing := make([]int, len(p.Items))
	for k, slice := range parts {
		// Each slice gets its share of the limits, or the first would spend them on small bins.
		share := slices.Clone(spare)
		for l := range share {
			share[l] /= float64(len(parts) - k)
		}
		for _, part := range slice {
			missing[part.Item] += part.Count
		}
		for _, load := range p.solveParts(slice, share, func(q Problem) []Load { return solveWhole(q, work) }) {
			loads = append(loads, load)
			addScaled(spare, p.Bins[load.Bin].Uses, -1)
			count(missing, load, -1)
		}
	}
	slices.SortStableFunc(loads, func(a, b Load) int { return cmp.Compare(p.fullness(b), p.fullness(a)) })
	keep, again, againSpare := len(loads), slices.Clone(missing), slices.Clone(spare)
	for keep > 0 && len(loads)-keep < 2*len(parts) {
		more := slices.Clone(again)
		if count(more, loads[keep-1], 1); len(partsOf(more)) > mostItems {
			break
		}
		keep, again = keep-1, more
		addScaled(againSpare, p.Bins[loads[keep].Bin].Uses, 1)
	}
	rest := partsOf(again)
	if len(rest) > mostItems {
		// Much is left out. The caller sees that, and asks again with what remains of the limits.
		rest = rest[:mostItems]
	}
	redone := p.solveParts(rest, againSpare, func(q Problem) []Load { return solveWhole(q, work) })
	oldCount, oldPrice := p.sum(loads[keep:])
	if newCount, newPrice := p.sum(redone); newCount > oldCount || newCount == oldCount && newPrice < oldPrice {
		return append(loads[:keep], redone...)
	}
	return loads
}

// deal cuts the numerous items into pieces, and deals all pieces out in order of their kind and size.
func deal(items []Item) [][]Part {
	total := 0
	for _, item := range items {
		total += item.Count
	}
	var pieces []Part
	for i, item := range items {
		n := 1 + item.Count/(4*total/len(items)+1)
		for k := range n {
			pieces = append(pieces, Part{i, (item.Count + k) / n})
		}
	}
	lean := func(item *Item) float64 { return item.Size[min(1, len(item.Size)-1)] / (item.Size[0] + 1) }
	byCounter := func(a, b Tally) int { return a.Counter - b.Counter }
	slices.SortStableFunc(pieces, func(a, b Part) int {
		x, y := &items[a.Item], &items[b.Item]
		return cmp.Or(y.Rank-x.Rank, slices.CompareFunc(x.Caps, y.Caps, byCounter), cmp.Compare(lean(x), lean(y)))
	})
	parts := make([][]Part, (len(pieces)+sliceItems-1)/sliceItems)
	for k, piece := range pieces {
		parts[k%len(parts)] = append(parts[k%len(parts)], piece)
	}
	return parts
}

// solveParts solves the problem for some of its items.
func (p Problem) solveParts(parts []Part, limits []float64, solve func(Problem) []Load) []Load {
	some := Problem{Bins: p.Bins, Limits: limits}
	for _, part := range parts {
		item := p.Items[part.Item]
		item.Count = part.Count
		some.Items = append(some.Items, item)
	}
	loads := solve(some)
	for k, load := range loads {
		loads[k].Parts = make([]Part, len(load.Parts))
		for j, part := range load.Parts {
			loads[k].Parts[j] = Part{parts[part.Item].Item, part.Count}
		}
	}
	return loads
}

func count(counts []int, load Load, sign int) {
	for _, part := range load.Parts {
		counts[part.Item] += sign * part.Count
	}
}

// fullness is the mean use of a bin's first two dimensions.
func (p Problem) fullness(load Load) (sum float64) {
	room := p.Bins[load.Bin].Room
	for _, part := range load.Parts {
		for d, size := range p.Items[part.Item].Size[:min(2, len(room))] {
			sum += float64(part.Count) * size / max(room[d], 1) / 2
		}
	}
	return sum
}

func (p Problem) sum(loads []Load) (items int, price float64) {
	for _, load := range loads {
		price += p.Bins[load.Bin].Price
		for _, part := range load.Parts {
			items += part.Count
		}
	}
	return items, price
}
