// Package records names the tables that most of the coordinator reads. A table that one package uses lives there.
package records

import (
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// The shared tables.
const (
	Fleets   store.Table[api.FleetName, api.Fleet]     = "fleets"
	Machines store.Table[api.MachineName, api.Machine] = "machines"
	// Updates holds each Fleet's latest update.
	Updates store.Table[api.FleetName, api.Update] = "updates"

	clusters store.Table[string, Cluster]          = "cluster"
	settings store.Table[string, api.SettingsSpec] = "settings"
)

// only is the key in a table of one record.
const only = "only"

// Cluster is what `init` learned and chose.
type Cluster struct {
	ID      api.ClusterID `json:"id"`
	Network api.Network   `json:"network"`
	// Servers are the URLs at which machines reach the coordinator.
	Servers      []string                      `json:"servers"`
	APIServer    string                        `json:"apiServer"`
	ClusterCA    []byte                        `json:"clusterCA"`
	SandboxImage string                        `json:"sandboxImage"`
	Software     map[agentapi.Component]string `json:"software"`
}

// ClusterOf returns the cluster's record, or nil before `init`.
func ClusterOf(s *store.State) *Cluster { return clusters.Get(s, only) }

// PutCluster writes the cluster's record.
func PutCluster(tx *store.Tx, c *Cluster) { clusters.Put(tx, only, c) }

// SettingsOf returns the cluster-wide settings.
func SettingsOf(s *store.State) api.SettingsSpec {
	if spec := settings.Get(s, only); spec != nil {
		return *spec
	}
	return api.SettingsSpec{}
}

// PutSettings writes the cluster-wide settings.
func PutSettings(tx *store.Tx, spec api.SettingsSpec) { settings.Put(tx, only, &spec) }
