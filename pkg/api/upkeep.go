package api

import (
	"regexp"
	"strings"
	"time"
)

// Upkeep is the part of a Fleet that says how its machines are kept working.
type Upkeep struct {
	KubernetesVersion string    `json:"kubernetesVersion,omitempty" doc:"Of the kubelet on new machines, such as 1.34.3. Default: the control plane's when Drover was set up."`
	JoinTimeout       *Duration `json:"joinTimeout,omitempty" doc:"A machine that is not Ready after this long is deleted. Default 15m."`
	Repair            Repair    `json:"repair,omitzero"`
}

// Repair says when an unhealthy machine is replaced.
type Repair struct {
	Enabled *bool     `json:"enabled,omitempty" doc:"Default true."`
	After   *Duration `json:"after,omitempty" doc:"How long a machine must have been unhealthy. Default 4m."`
}

func (s *FleetSpec) defaultUpkeep() {
	s.KubernetesVersion = strings.TrimPrefix(s.KubernetesVersion, "v")
	orDefault(&s.JoinTimeout, Duration(15*time.Minute))
	orDefault(&s.Repair.Enabled, true)
	// Kubernetes evicts a dead node's pods after five minutes. By then the new machine should be on its way.
	orDefault(&s.Repair.After, Duration(4*time.Minute))
}

func (s *FleetSpec) validateUpkeep(p *Problems) {
	checkRange(p, "spec.joinTimeout", *s.JoinTimeout, Duration(time.Second), Duration(2*time.Hour))
	checkRange(p, "spec.repair.after", *s.Repair.After, Duration(time.Second), Duration(24*time.Hour))
	if s.KubernetesVersion != "" {
		p.CheckKubernetesVersion("spec.kubernetesVersion", s.KubernetesVersion)
	}
}

var release = regexp.MustCompile(`^1\.(0|[1-9]\d{0,2})\.(0|[1-9]\d{0,2})$`)

// CheckKubernetesVersion requires the full name of a release.
func (p *Problems) CheckKubernetesVersion(field, version string) {
	if !release.MatchString(version) {
		p.Add(field, "%q is not a Kubernetes release: write it in full, such as 1.34.3", version)
	}
}
