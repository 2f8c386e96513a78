package cloud

import (
	"crypto/sha256"
	"fmt"

	"drover.dev/drover/pkg/api"
)

// TagPrefix begins the key of every tag on what a driver makes.
const TagPrefix = "drover.dev/"

// The keys of the tags.
const (
	TagCluster  = TagPrefix + "cluster"
	TagFleet    = TagPrefix + "fleet"
	TagMachine  = TagPrefix + "machine"
	TagSnapshot = TagPrefix + "snapshot"
	TagRegion   = TagPrefix + "region"
)

// FleetTags returns the tags of what a Fleet's servers share.
func (c *Config) FleetTags(fleet api.FleetName) map[string]string {
	return map[string]string{TagCluster: string(c.Cluster), TagFleet: string(fleet)}
}

// ServerTags returns the tags of a machine's server.
func (c *Config) ServerTags(m *api.Machine) map[string]string {
	tags := c.FleetTags(m.Fleet)
	tags[TagMachine] = string(m.ID)
	return tags
}

// SnapshotTags returns the tags of a server's snapshot.
func (c *Config) SnapshotTags(server Server, key string) map[string]string {
	return map[string]string{TagCluster: string(c.Cluster), TagMachine: string(server.Machine), TagSnapshot: key, TagRegion: string(server.Region)}
}

// TaggedSnapshot is the reverse of SnapshotTags.
func TaggedSnapshot(s api.Snapshot, tags map[string]string, state SnapshotState) Snapshot {
	return Snapshot{Snapshot: s, Machine: api.MachineID(tags[TagMachine]), Region: api.Region(tags[TagRegion]), Key: tags[TagSnapshot], State: state}
}

// SnapshotName names a snapshot in a cloud that keeps names unique.
func (c *Config) SnapshotName(server Server, key string) string {
	return fmt.Sprintf("drover-%s-%s", Digest(string(c.Cluster)+"/"+string(server.Machine)), key)
}

// Digest shortens a text to what fits into any cloud's names.
func Digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
