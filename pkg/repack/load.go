package repack

import (
	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
)

// amounts are cores, mebibytes and GPUs.
type amounts [3]float64

func amountsOf(list corev1.ResourceList) amounts {
	gpus := list[api.ResourceGPU]
	return amounts{float64(list.Cpu().MilliValue()) / 1000, float64(list.Memory().Value()) / (1 << 20), float64(gpus.Value())}
}

// shareOf returns the largest share that a takes of any resource. It is infinite if one that it needs is missing.
func (a amounts) shareOf(whole amounts) (share float64) {
	for i := range a {
		if a[i] > 0 {
			share = max(share, a[i]/max(whole[i], 0))
		}
	}
	return share
}

func sizeOf(o *api.Offer) amounts { return amounts{float64(o.CPU), float64(o.Memory), float64(o.GPUs)} }

// Load is what a node's pods ask of it. Its own daemons do not count: they make the node smaller.
type Load struct {
	// Pods counts those that a drain would have to remove.
	Pods              int
	requested, usable amounts
}

// LoadOf adds up the requests of a node's pods.
func LoadOf(node *corev1.Node, pods []*corev1.Pod) Load {
	l := Load{usable: amountsOf(node.Status.Allocatable)}
	for _, pod := range pods {
		if drain.Movable(pod) {
			l.Pods++
			l.requested.addPod(pod, 1)
		} else {
			l.usable.addPod(pod, -1)
		}
	}
	return l
}

func (a *amounts) addPod(pod *corev1.Pod, times float64) {
	r := planner.Requests(pod)
	a[0] += times * float64(r.CPU) / 1000
	a[1] += times * float64(r.Memory) / (1 << 20)
	a[2] += times * float64(r.GPUs)
}

// Used returns the requested share of CPU, memory or GPUs, whichever is largest, from 0 to 1.
func (l Load) Used() float64 { return min(l.requested.shareOf(l.usable), 1) }

// line is the offers that surely suit a machine's pods, whatever those ask for.
type line struct {
	api.FleetName
	api.Arch
	api.CapacityType
}

// prices estimates what pods are worth without planning them.
type prices struct {
	today map[api.OfferKey]api.Money
	// perCore holds the lowest price of one core with the memory and GPUs that come with it.
	perCore map[line]map[amounts]float64
}

func newPrices(pools []planner.Pool) prices {
	p := prices{today: map[api.OfferKey]api.Money{}, perCore: map[line]map[amounts]float64{}}
	for _, pool := range pools {
		for i := range pool.Offers {
			o := &pool.Offers[i]
			if p.today[o.OfferKey] = o.HourlyCost; o.SoldOut || o.CPU == 0 {
				continue
			}
			key, size := line{pool.Fleet, o.Arch, o.CapacityType}, sizeOf(o)
			shape, price := amounts{1, size[1] / size[0], size[2] / size[0]}, o.HourlyCost.Float()/size[0]
			if p.perCore[key] == nil {
				p.perCore[key] = map[amounts]float64{}
			}
			if lowest, ok := p.perCore[key][shape]; !ok || price < lowest {
				p.perCore[key][shape] = price
			}
		}
	}
	return p
}

// appraise returns a machine's price today, and the share of it that would be saved if machines came in any size.
func (p prices) appraise(m *Machine) (cost api.Money, waste float64) {
	cost, listed := p.today[m.Offer.OfferKey]
	if !listed {
		cost = m.Offer.HourlyCost
	}
	if cost <= 0 {
		return cost, 0
	}
	// A smaller machine has the same reserve and the same daemons.
	needed := m.Load.requested
	for i, size := range sizeOf(m.Offer) {
		needed[i] += max(size-m.Load.usable[i], 0)
	}
	worth := cost.Float() * m.Load.Used()
	for shape, price := range p.perCore[line{m.Fleet, m.Offer.Arch, m.Offer.CapacityType}] {
		worth = min(worth, price*needed.shareOf(shape))
	}
	return cost, 1 - worth/cost.Float()
}
