package api

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// maxIngressRules keeps a Fleet's firewall within what every cloud allows. Hetzner's limit, 50, is the lowest.
const maxIngressRules = 40

// Ingress says what traffic reaches a Fleet's machines from outside. A change applies to running machines too.
type Ingress struct {
	Ports         []Port    `json:"ports,omitempty" doc:"Opened in the Fleet's firewall, beside WireGuard's."`
	LoadBalancers []string  `json:"loadBalancers,omitempty" doc:"Existing Hetzner load balancers, AWS target groups or GCP instance groups that Ready machines join."`
	WarmUp        *Duration `json:"warmUp,omitempty" doc:"How long the load balancers take to find a new machine healthy. Default: 90s."`
}

// The warm-up covers the clouds' default health checks, and leaves a drain half of its time.
const (
	defaultWarmUp = 90 * time.Second
	maxWarmUp     = Duration(5 * time.Minute)
)

// WarmUpTime returns WarmUp or its default.
func (in *Ingress) WarmUpTime() time.Duration {
	if in.WarmUp == nil {
		return defaultWarmUp
	}
	return in.WarmUp.Std()
}

// Protocol is a transport protocol.
type Protocol string

// The protocols that a firewall can let in.
const (
	TCP Protocol = "TCP"
	UDP Protocol = "UDP"
)

// Port is a port, or a range of them, that a firewall lets in.
type Port struct {
	Port     int      `json:"port"`
	EndPort  int      `json:"endPort,omitempty" doc:"The last port of a range."`
	Protocol Protocol `json:"protocol,omitempty" doc:"TCP (the default) or UDP."`
	From     []string `json:"from,omitempty" doc:"IPv4 ranges that may connect. Default: anywhere."`
}

// Filled returns the port with its defaults written out.
func (p Port) Filled() Port {
	p.EndPort, p.Protocol = cmp.Or(p.EndPort, p.Port), cmp.Or(p.Protocol, TCP)
	if len(p.From) == 0 {
		p.From = []string{"0.0.0.0/0"}
	}
	return p
}

// Range returns the ports as "80" or "30000-32767".
func (p Port) Range() string {
	if p.EndPort > p.Port {
		return fmt.Sprintf("%d-%d", p.Port, p.EndPort)
	}
	return fmt.Sprint(p.Port)
}

func (in *Ingress) validate(p *Problems) {
	rules := 0
	for i, port := range in.Ports {
		port = port.Filled()
		port.validate(indexed("spec.ingress.ports", i), p)
		rules += len(port.From)
	}
	if rules > maxIngressRules {
		p.Add("spec.ingress.ports", "%d pairs of a port and a source are more than the %d that a firewall takes: use ranges", rules, maxIngressRules)
	}
	if in.WarmUp != nil {
		checkRange(p, "spec.ingress.warmUp", *in.WarmUp, 0, maxWarmUp)
	}
	checkNames(p, "spec.ingress.loadBalancers", in.LoadBalancers)
}

func (p Port) validate(field string, problems *Problems) {
	checkRange(problems, field+".port", p.Port, 1, 65535)
	if p.EndPort != p.Port {
		checkRange(problems, field+".endPort", p.EndPort, p.Port, 65535)
	}
	if !slices.Contains([]Protocol{TCP, UDP}, p.Protocol) {
		problems.Add(field+".protocol", "%q is not a protocol: use TCP or UDP", p.Protocol)
	}
	for i, from := range p.From {
		if prefix, err := netip.ParsePrefix(from); err != nil || !prefix.Addr().Is4() {
			problems.Add(indexed(field+".from", i), "%q is not an IPv4 range: write one such as 203.0.113.0/24, or 203.0.113.7/32 for one address", from)
		} else if prefix != prefix.Masked() {
			problems.Add(indexed(field+".from", i), "%q is not the start of its range: write %s, or %s/32 for that address alone", from, prefix.Masked(), prefix.Addr())
		}
	}
}
