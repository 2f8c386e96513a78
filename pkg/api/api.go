// Package api holds the objects of Drover's HTTP API, their defaults and their validation.
//
// Checks that need the coordinator's state, such as whether an account exists, are left to it.
package api

// Version is the apiVersion of every object that an operator writes.
const Version = "drover.dev/v1"

// Kind names the type of an object in a file.
type Kind string

// The kinds that `drover apply` takes.
const (
	KindFleet    Kind = "Fleet"
	KindSettings Kind = "Settings"
)

// TypeMeta is the header of an object in the Kubernetes style.
type TypeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       Kind   `json:"kind"`
}

func (t TypeMeta) validate(want Kind, p *Problems) {
	if t.APIVersion != Version {
		p.Add("apiVersion", "%q is not known: use %s", t.APIVersion, Version)
	}
	if t.Kind != want {
		p.Add("kind", "%q does not belong here: use %s", t.Kind, want)
	}
}

// Provider names a cloud.
type Provider string

// The values of the cfke.io/provider label.
const (
	AWS         Provider = "aws"
	GCP         Provider = "gcp"
	Hetzner     Provider = "hetzner"
	SelfManaged Provider = "self-managed"
)

// Arch is a CPU architecture as Go and Kubernetes name it.
type Arch string

// The architectures that Drover runs on.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// CapacityType says whether a cloud may take a server back.
type CapacityType string

// The values of the karpenter.sh/capacity-type label.
const (
	OnDemand CapacityType = "on-demand"
	Spot     CapacityType = "spot"
)

// Region is a cloud's region; on Hetzner, a location.
type Region string

// Zone is a failure domain inside a region.
type Zone string

// InstanceType is a cloud's name for a size of server.
type InstanceType string

// MiB is an amount of memory in mebibytes.
type MiB int64

// Bytes returns the amount in bytes.
func (m MiB) Bytes() int64 { return int64(m) << 20 }
