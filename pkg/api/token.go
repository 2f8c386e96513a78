package api

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// JoinTokenID is the public part of a join token.
type JoinTokenID string

// JoinTokenSpec says what machine a join token admits.
type JoinTokenSpec struct {
	Role   Role        `json:"role,omitempty" doc:"Default worker."`
	Name   MachineName `json:"name,omitempty" doc:"Default: the host's own name."`
	Region Region      `json:"region,omitempty"`
	Zone   Zone        `json:"zone,omitempty"`
	TTL    *Duration   `json:"ttl,omitempty" doc:"Default 1h."`
	Marks
	InstallNVIDIADrivers bool `json:"installNvidiaDrivers,omitempty"`
}

// JoinToken lets one self-managed machine enrol.
type JoinToken struct {
	ID JoinTokenID `json:"id"`
	JoinTokenSpec
	Expires time.Time   `json:"expires"`
	UsedBy  MachineID   `json:"usedBy,omitempty"`
	Machine MachineName `json:"machine,omitempty" doc:"The machine that joined with it."`
}

// Invitation is all that a host needs in order to join. It is shown once.
type Invitation struct {
	ID      JoinTokenID `json:"id"`
	Servers []string    `json:"servers"`
	CAPin   string      `json:"caPin"`
	Token   string      `json:"token"`
	Expires time.Time   `json:"expires"`
}

// Default fills in what the operator left out.
func (s *JoinTokenSpec) Default() {
	if s.Role == "" {
		s.Role = Worker
	}
	orDefault(&s.TTL, Duration(time.Hour))
}

// Validate returns the Problems of a spec whose defaults are filled in.
func (s *JoinTokenSpec) Validate() error {
	var p Problems
	if s.Role != Worker && s.Role != Adopted {
		p.Add("role", "%q is not a role: use worker or adopt", s.Role)
	}
	checkRange(&p, "ttl", *s.TTL, Duration(time.Second), Duration(30*24*time.Hour))
	if s.Name != "" {
		p.CheckNodeName(s.Name)
	}
	if s.Role == Adopted && (len(s.Labels)+len(s.Taints) > 0 || s.InstallNVIDIADrivers) {
		p.Add("role", "an adopted host keeps its own kubelet, so it takes no labels, taints or drivers: set those on it yourself")
	}
	checkPair(&p, "region", "region", string(s.Region))
	checkPair(&p, "zone", "zone", string(s.Zone))
	s.Check("", &p)
	return p.Err()
}

// CheckNodeName requires a name that a Node and its host name label can both have.
func (p *Problems) CheckNodeName(name MachineName) {
	if len(name) > 63 || len(validation.IsDNS1123Subdomain(string(name))) > 0 {
		p.Add("name", "%q cannot name a node: pass --name with up to 63 lower-case letters, digits, dots and dashes", name)
	}
}
