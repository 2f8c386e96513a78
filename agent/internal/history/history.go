// Package history keeps a bounded week of figures for a machine and its pods: fine for the last hour, coarser further back.
package history

import (
	"encoding/gob"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"drover.dev/drover/pkg/api"
)

// Step is how often figures are taken.
const Step = 15 * time.Second

// MaxPods bounds the pods that are remembered. Those that ended longest ago go first.
const MaxPods = 150

// Machine names the machine's own series.
const Machine api.PodName = ""

var tiers = [...]struct{ step, span time.Duration }{{Step, time.Hour}, {5 * time.Minute, 24 * time.Hour}, {time.Hour, api.LongestHistory}}

// point is the mean of Samples figures. It is half the size of api.Figures.
type point struct {
	Start   uint32
	Samples float32
	Values  [fieldCount]float32
}

const fieldCount = 11

func fields(f *api.Figures) [fieldCount]*float32 {
	return [...]*float32{&f.CPU, &f.Memory, &f.NetworkIn, &f.NetworkOut, &f.CPUReserved, &f.MemoryReserved, &f.Disk, &f.Pods, &f.Containers, &f.GPU, &f.GPUMemory}
}

func (p point) figures() api.Figures {
	f := api.Figures{At: time.Unix(int64(p.Start), 0).UTC()}
	for i, field := range fields(&f) {
		*field = p.Values[i]
	}
	return f
}

type series [len(tiers)][]point

func (s *series) add(f api.Figures) {
	for t, tier := range tiers {
		start, points := uint32(f.At.Truncate(tier.step).Unix()), s[t] //nolint:gosec // good until 2106
		// After the clock was set back, what lies ahead of it cannot stay in order.
		points = slices.DeleteFunc(points, func(p point) bool { return p.Start > start || start-p.Start >= uint32(tier.span.Seconds()) })
		if len(points) == 0 || points[len(points)-1].Start != start {
			points = append(points, point{Start: start})
		}
		p := &points[len(points)-1]
		p.Samples++
		for i, field := range fields(&f) {
			p.Values[i] += (*field - p.Values[i]) / p.Samples
		}
		s[t] = points
	}
}

func (s *series) last() api.Figures { return s[0][len(s[0])-1].figures() }

// Book holds the series. The zero value is ready to use.
type Book struct {
	mu     sync.Mutex
	series map[api.PodName]*series
}

// Add records one round of figures, which has the Machine's among them.
func (b *Book) Add(round map[api.PodName]api.Figures) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.series == nil {
		b.series = map[api.PodName]*series{}
	}
	for name, figures := range round {
		if b.series[name] == nil {
			b.series[name] = &series{}
		}
		b.series[name].add(figures)
	}
	byAge := slices.SortedFunc(maps.Keys(b.series), func(x, y api.PodName) int { return b.series[y].last().At.Compare(b.series[x].last().At) })
	for i, name := range byAge {
		if _, running := round[name]; !running && (i > MaxPods || round[Machine].At.Sub(b.series[name].last().At) > api.LongestHistory) {
			delete(b.series, name)
		}
	}
}

// Latest returns the figures of the last round.
func (b *Book) Latest() map[api.PodName]api.Figures {
	b.mu.Lock()
	defer b.mu.Unlock()
	latest := map[api.PodName]api.Figures{}
	for name, s := range b.series {
		if s.last().At.Equal(b.series[Machine].last().At) {
			latest[name] = s.last()
		}
	}
	return latest
}

// Over returns a series at the finest step that covers the period.
func (b *Book) Over(name api.PodName, period time.Duration, now time.Time) api.History {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := 0
	for t < len(tiers)-1 && tiers[t].span < period {
		t++
	}
	h := api.History{Step: api.Duration(tiers[t].step), Points: []api.Figures{}}
	h.Pods = slices.DeleteFunc(slices.Sorted(maps.Keys(b.series)), func(name api.PodName) bool { return name == Machine })
	if s := b.series[name]; s != nil {
		for _, p := range s[t] {
			if f := p.figures(); now.Sub(f.At) <= period {
				h.Points = append(h.Points, f)
			}
		}
	}
	return h
}

// Save writes the book.
func (b *Book) Save(to io.Writer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return gob.NewEncoder(to).Encode(b.series)
}

// Load reads what Save wrote.
func (b *Book) Load(from io.Reader) error {
	var loaded map[api.PodName]*series
	if err := gob.NewDecoder(from).Decode(&loaded); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.series = loaded
	return nil
}
