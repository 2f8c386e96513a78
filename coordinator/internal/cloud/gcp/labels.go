package gcp

import (
	"fmt"
	"strings"

	"drover.dev/drover/coordinator/internal/cloud"
)

// labelPrefix stands for the tags' own, as a label can hold neither a dot nor a slash.
const labelPrefix = "drover-"

func rekey(from map[string]string, oldPrefix, newPrefix string) map[string]string {
	to := map[string]string{}
	for key, value := range from {
		if name, ours := strings.CutPrefix(key, oldPrefix); ours {
			to[newPrefix+name] = value
		}
	}
	return to
}

func labelsOf(tags map[string]string) map[string]string {
	return rekey(tags, cloud.TagPrefix, labelPrefix)
}

func tagsOf(labels map[string]string) map[string]string {
	return rekey(labels, labelPrefix, cloud.TagPrefix)
}

// ours is the filter for what this cluster has made.
func (d *Driver) ours() string {
	return fmt.Sprintf("labels.%s = %q", strings.Replace(cloud.TagCluster, cloud.TagPrefix, labelPrefix, 1), d.cfg.Cluster)
}
