package packing

import (
	"math"
	"slices"
)

// candidate is an item that may go in the bin being filled.
type candidate struct {
	item, most int
	value      float64
	// share is the item's size as parts of the bin.
	share []float64
	// amount is how many the relaxation takes, and cost what one takes of the bin at the relaxation's prices.
	amount, cost float64
	basic        bool
}

// relaxation fills one bin with fractions of items, by the simplex method with bounded variables. It has one row for
// each dimension. The slices are scratch space.
type relaxation struct {
	candidates                          []candidate
	shares, inverse, level, prices, ray []float64
	// basis holds a candidate's index, or -1-d for the unused room of dimension d.
	basis []int
}

const tiny = 1e-9

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// relax returns the most value that bin t could hold if items could be cut.
func (s *solver) relax(t int, values []float64, left []int) float64 {
	r, b := &s.lp, &s.bins[t]
	dims := len(b.Room)
	r.candidates, r.shares = r.candidates[:0], zeroed(r.shares, dims*len(s.items))
	r.inverse, r.level, r.prices = zeroed(r.inverse, dims*dims), zeroed(r.level, dims), zeroed(r.prices, dims)
	r.ray, r.basis = zeroed(r.ray, dims), zeroed(r.basis, dims)
	for d := range dims {
		r.inverse[d*dims+d], r.level[d], r.basis[d] = 1, 1, -1-d
		r.ray[d] = 1 / max(b.Room[d], 1)
	}
	for i, most := range b.most {
		if most = min(most, left[i]); most > 0 && values[i] > 0 {
			share := r.shares[i*dims : (i+1)*dims]
			for d, size := range s.items[i].Size {
				share[d] = size * r.ray[d]
			}
			r.candidates = append(r.candidates, candidate{item: i, most: most, value: values[i], share: share})
		}
	}
	for step := 0; step < 4*len(r.candidates)+20 && r.step(); step++ {
		s.work += len(r.candidates)*(dims+2) + 30
	}
	s.work += len(s.items)*dims*2 + 100
	for row, k := range r.basis {
		if k >= 0 {
			r.candidates[k].amount = r.level[row]
		}
	}
	var value float64
	for k := range r.candidates {
		value += r.candidates[k].amount * r.candidates[k].value
	}
	return value
}

// entering returns the variable that gains the most, with its gain for each unit. A gain of 0 means none.
func (r *relaxation) entering() (entering int, gain float64) {
	var best float64
	for k := range r.candidates {
		c := &r.candidates[k]
		c.cost = dot(c.share, r.prices)
		g := c.value - c.cost
		score := g * float64(c.most)
		if c.amount > 0 {
			score = -score
		}
		if score > best && !c.basic && math.Abs(g) > c.value*1e-7 {
			entering, gain, best = k, g, score
		}
	}
	for d, price := range r.prices {
		if -price > best && -price > tiny {
			entering, gain, best = -1-d, -price, -price
		}
	}
	return entering, gain
}

func (r *relaxation) step() bool {
	entering, gain := r.entering()
	if gain == 0 {
		return false
	}
	dims, reach, direction := len(r.level), math.Inf(1), math.Copysign(1, gain)
	for row := range dims {
		if entering < 0 {
			r.ray[row] = r.inverse[row*dims-1-entering]
		} else {
			r.ray[row] = dot(r.candidates[entering].share, r.inverse[row*dims:])
		}
	}
	if entering >= 0 {
		reach = float64(r.candidates[entering].most)
	}
	leaving, leavesAt := -1, 0.0
	for row, k := range r.basis {
		switch rate := r.ray[row] * direction; {
		case rate > tiny && r.level[row] < reach*rate:
			reach, leaving, leavesAt = r.level[row]/rate, row, 0
		case rate < -tiny && k >= 0 && r.level[row]-reach*rate > float64(r.candidates[k].most):
			leavesAt = float64(r.candidates[k].most)
			reach, leaving = (r.level[row]-leavesAt)/rate, row
		}
	}
	if math.IsInf(reach, 1) {
		return false
	}
	addScaled(r.level, r.ray, -reach*direction)
	amount := reach * direction
	if entering >= 0 {
		c := &r.candidates[entering]
		amount += c.amount
		c.amount, c.basic = amount, leaving >= 0
	}
	if leaving >= 0 {
		if k := r.basis[leaving]; k >= 0 {
			r.candidates[k].amount, r.candidates[k].basic = leavesAt, false
		}
		r.basis[leaving], r.level[leaving] = entering, amount
		addScaled(r.prices, pivot(r.inverse, r.ray, leaving), gain)
	}
	return true
}

// pivot updates the inverse of a basis for a new column in one row, and returns that row of the inverse.
func pivot(inverse, ray []float64, row int) []float64 {
	n := len(ray)
	line, scale := inverse[row*n:(row+1)*n], 1/ray[row]
	for k := range line {
		line[k] *= scale
	}
	for other, rate := range ray {
		if other != row && math.Abs(rate) > 1e-13 {
			addScaled(inverse[other*n:], line, -rate)
		}
	}
	return line
}
