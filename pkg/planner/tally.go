package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A place's domain under a topology key is a small number, or one of these.
const (
	// absent means that the place lacks the label.
	absent = -1 - iota
	// fresh is the domain of a node yet to be bought, under a key that gives each node its own.
	fresh
)

// The topology keys that give each node its own domain. The first stands for the node itself, whatever its labels.
const (
	keyNode = iota
	keyHostname
)

// tally counts some pods in each domain of one topology key. All rules about other pods are checks on tallies.
type tally struct {
	id, key int
	matches func(*corev1.Pod) bool
	// eligible is set for a spread: it picks the nodes that count.
	eligible func(*place) bool
	// attracts is set when some pod must be near the pods counted.
	attracts bool
	census
}

// census is the part of a tally that changes.
type census struct {
	domains []domain
	total   int
	// withCount holds how many known domains have each count.
	withCount []int
	known     int
}

type domain struct {
	count int
	// known domains take part in a spread. barred ones hold a pod that keeps the pods counted away.
	known, barred bool
}

func (c census) clone() census {
	c.domains, c.withCount = slices.Clone(c.domains), slices.Clone(c.withCount)
	return c
}

func (t *tally) perNode() bool { return t.key <= keyHostname }

// at returns the tally's state in a place's domain.
func (t *tally) at(p *place) (d domain) {
	switch id := p.domains[t.key]; {
	case id == fresh:
		for _, g := range p.residents {
			d.count += passIf(slices.Contains(g.counted, t))
			d.barred = d.barred || slices.ContainsFunc(g.apart, func(r rule) bool { return r.tally == t })
		}
	case id >= 0 && id < len(t.domains):
		return t.domains[id]
	}
	return d
}

// admit makes a place's domain part of a spread.
func (t *tally) admit(p *place) {
	id := p.domains[t.key]
	if id < 0 || t.eligible == nil || t.at(p).known || !t.eligible(p) {
		return
	}
	t.domains, t.withCount = grown(t.domains, id), grown(t.withCount, 0)
	t.domains[id].known = true
	t.withCount[0]++
	t.known++
}

func (t *tally) add(p *place) {
	id := p.domains[t.key]
	if id == absent || t.eligible != nil && !t.eligible(p) {
		return
	}
	if t.total++; id == fresh {
		return
	}
	t.admit(p)
	t.domains = grown(t.domains, id)
	d := &t.domains[id]
	if d.count++; d.known {
		t.withCount = grown(t.withCount, d.count)
		t.withCount[d.count-1]--
		t.withCount[d.count]++
	}
}

func (t *tally) bar(p *place) {
	if id := p.domains[t.key]; id >= 0 {
		t.domains = grown(t.domains, id)
		t.domains[id].barred = true
	}
}

// least is the lowest count of a known domain.
func (t *tally) least() int {
	return max(slices.IndexFunc(t.withCount, func(domains int) bool { return domains > 0 }), 0)
}

// topology numbers the topology keys, and the domains under each.
type topology struct {
	keys    []string
	numbers []map[string]int
}

func (t *topology) key(name string) int {
	if t.keys == nil {
		t.keys, t.numbers = []string{keyNode: "", keyHostname: corev1.LabelHostname}, []map[string]int{{}, {}}
	}
	if i := slices.Index(t.keys, name); i >= 0 {
		return i
	}
	t.keys, t.numbers = append(t.keys, name), append(t.numbers, map[string]int{})
	return len(t.keys) - 1
}

// locate returns a node's domains. name is "" for a node yet to be bought.
func (t *topology) locate(node *corev1.Node, name string) []int {
	domains := make([]int, len(t.keys))
	for k, label := range t.keys {
		value, labelled := node.Labels[label]
		if k == keyNode || k == keyHostname && (!labelled || value == unnamed) {
			value, labelled = name, true
		}
		switch number, seen := t.numbers[k][value]; {
		case !labelled:
			domains[k] = absent
		case k <= keyHostname && name == "":
			domains[k] = fresh
		case seen:
			domains[k] = number
		default:
			domains[k] = len(t.numbers[k])
			t.numbers[k][value] = domains[k]
		}
	}
	return domains
}
