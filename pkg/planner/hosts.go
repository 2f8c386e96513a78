package planner

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

// place is what labels and taints make of a node, real or yet to be bought.
type place struct {
	// id is shared by places that every filter takes for equal.
	id   int
	node *corev1.Node
	// domains holds the place's domain under each topology key: a number, absent or fresh.
	domains []int
	// residents are the pods that a node yet to be bought would have.
	residents []*group
}

// host is a node that can be given pods: one of the Input, or one that the plan buys.
type host struct {
	place
	running []*corev1.Pod
	closed  bool
	// booting is the offer of a node that does not report everything yet, and bought that of a node that the plan buys.
	booting *api.Offer
	bought  *choice
	// free is worked out when it is first needed.
	free  vector
	given []*corev1.Pod
}

type resident struct {
	pod *corev1.Pod
	on  *host
}

func (s *solver) addHosts() {
	hosts := make([]host, len(s.in.Nodes))
	for i, n := range s.in.Nodes {
		node := n.Node
		if n.Offer != nil {
			node = new(*n.Node)
			node.Labels = map[string]string{corev1.LabelHostname: node.Name}
			maps.Copy(node.Labels, n.Labels)
			s.completeLabels(node.Labels)
		}
		hosts[i] = host{id: i, node: node, running: n.Pods, closed: n.Closed, booting: n.Offer}
		s.hosts = append(s.hosts, &hosts[i])
	}
}

func (s *solver) host(name string) *host {
	if s.byName == nil {
		s.byName = indexed(s.hosts, func(h *host) string { return h.node.Name })
	}
	return s.byName[name]
}

// free returns the room on a host, after that of the daemons that are still to come.
func (s *solver) free(h *host) vector {
	if h.free != nil {
		return h.free
	}
	h.free = s.dims.overlay(s.dims.zero(), h.node.Status.Allocatable)
	if gpus := slices.Index(s.dims, api.ResourceGPU); gpus >= 0 && h.booting != nil && h.free[gpus] == 0 {
		h.free[gpus] = float64(h.booting.GPUs)
	}
	s.storage.setSlots(s.dims, h.free, h.node.Name, h.booting)
	var attached []string
	for _, pod := range h.running {
		if finished(pod) {
			continue
		}
		asks := requestOf(pod)
		if s.storage.claims != nil {
			volumes, _ := s.storage.volumesOf(pod) // it runs, so its claims are in order
			for _, v := range volumes {
				if !slices.Contains(attached, v.claim) {
					attached = append(attached, v.claim)
					asks.add(attachments(v.driver), 1)
				}
			}
		}
		s.dims.charge(h.free, asks, -1)
	}
	for _, daemon := range s.awaited(h) {
		if h.free.holds(daemon.size) {
			h.free.add(daemon.size, -1)
		}
	}
	return h.free
}

// awaited returns the daemons that belong on a node of the Input and are not there.
func (s *solver) awaited(h *host) []*group {
	daemons := s.daemonsOn(&h.place)
	for _, pod := range h.running {
		if len(daemons) == 0 {
			break
		}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" && !finished(pod) {
			daemons = slices.DeleteFunc(daemons, func(d *group) bool { return d.pod.Name == owner.Name && d.pod.Namespace == pod.Namespace })
		}
	}
	return daemons
}

func (s *solver) daemonsOn(p *place) (daemons []*group) {
	for _, daemon := range s.daemons {
		if daemon.wishes.refusal(p) == "" {
			daemons = append(daemons, daemon)
		}
	}
	return daemons
}

// refusal says why a host does not take one more pod of a group, or is "".
func (s *solver) refusal(g *group, h *host) string {
	if cause := g.wishes.refusal(&h.place); cause != "" {
		return cause
	}
	if d := s.free(h).lacks(g.size); d >= 0 {
		return s.shortOf[d]
	}
	return g.rules.refusal(&h.place)
}

// occupy takes the room of one pod of a group.
func (s *solver) occupy(g *group, h *host) {
	s.free(h).add(g.size, -1)
	g.enter(&h.place)
}
