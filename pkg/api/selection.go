package api

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Selection is the part of a Fleet that says which offers it may buy.
type Selection struct {
	Account        AccountName    `json:"account"`
	Regions        []Region       `json:"regions"`
	InstanceTypes  []InstanceType `json:"instanceTypes,omitempty" doc:"Default: every type."`
	Requirements   []Requirement  `json:"requirements,omitempty" doc:"Conditions on the labels that a machine would have."`
	AllowBurstable bool           `json:"allowBurstable,omitempty" doc:"Allow types that run on CPU credits."`
	CapacityTypes  []CapacityType `json:"capacityTypes,omitempty" doc:"spot, on-demand or both. Default: on-demand."`
	Spot           SpotPolicy     `json:"spot,omitzero"`
}

// Requirement is a condition on one node label, as in a pod's node affinity.
type Requirement struct {
	Key      string                      `json:"key"`
	Operator corev1.NodeSelectorOperator `json:"operator"`
	Values   []string                    `json:"values,omitempty"`
}

var operators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn:           selection.In,
	corev1.NodeSelectorOpNotIn:        selection.NotIn,
	corev1.NodeSelectorOpExists:       selection.Exists,
	corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt:           selection.GreaterThan,
	corev1.NodeSelectorOpLt:           selection.LessThan,
}

func (r Requirement) compile() (*labels.Requirement, error) {
	return labels.NewRequirement(r.Key, operators[r.Operator], r.Values)
}

// Select returns the offers that the Fleet allows, stock aside.
func (s *FleetSpec) Select(offers []Offer) []Offer {
	selector := labels.NewSelector()
	for _, r := range s.Requirements {
		compiled, err := r.compile()
		if err != nil {
			return nil
		}
		selector = selector.Add(*compiled)
	}
	var allowed []Offer
	for _, o := range offers {
		switch {
		case !slices.Contains(s.Regions, o.Region):
		case len(s.InstanceTypes) > 0 && !slices.Contains(s.InstanceTypes, o.InstanceType):
		case o.Burstable && !s.AllowBurstable:
		case !s.mayBuy(o.CapacityType):
		case o.BareMetal && !s.Size.Fixed(): // it starts too slowly for pods to wait for it
		case selector.Empty() || selector.Matches(o.Labels()):
			allowed = append(allowed, o)
		}
	}
	return allowed
}

// defaultSelection takes a requirement that names spot as leave to buy it, as Karpenter does.
func (s *FleetSpec) defaultSelection() {
	for _, r := range s.Requirements {
		if len(s.CapacityTypes) == 0 && r.Key == LabelCapacityType && r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, string(Spot)) {
			for _, value := range r.Values {
				s.CapacityTypes = append(s.CapacityTypes, CapacityType(value))
			}
		}
	}
}

func (s *FleetSpec) validateSelection(p *Problems) {
	if s.Account == "" {
		p.Add("spec.account", "missing: name an account from `drover accounts list`")
	}
	if len(s.Regions) == 0 {
		p.Add("spec.regions", "missing: list at least one region, such as [hel1]")
	}
	s.validateSpot(p)
	known := slices.Sorted(maps.Keys((&Offer{GPUs: 1, GPUMemory: 1}).Labels()))
	for i, r := range s.Requirements {
		field := indexed("spec.requirements", i)
		_, err := r.compile()
		switch {
		case !slices.Contains(known, r.Key):
			p.Add(field+".key", "no offer has the label %q: use one of %s", r.Key, strings.Join(known, ", "))
		case operators[r.Operator] == "":
			p.Add(field+".operator", "%q is not an operator: use In, NotIn, Exists, DoesNotExist, Gt or Lt", r.Operator)
		case err != nil:
			p.Add(field+".values", "%v", err)
		}
	}
}
