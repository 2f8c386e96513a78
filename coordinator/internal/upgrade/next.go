// Package upgrade brings agents to the coordinator's version, a few machines at a time, and halts at the first that
// does not come back.
package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"drover.dev/drover/pkg/api"
)

// patience covers a download, a wait for dpkg's lock and the agent's restart.
const patience = 10 * time.Minute

// rollout is an upgrade that is running or has halted.
type rollout struct {
	Version string `json:"version"`
	AtOnce  int    `json:"atOnce"`
	// Turns holds when each machine that is upgrading was told to.
	Turns map[api.MachineName]time.Time `json:"turns"`
	// Proven is set once one machine has come back.
	Proven bool   `json:"proven"`
	Halted string `json:"halted,omitempty"`
}

// agent is what is known of one machine's agent.
type agent struct {
	name               api.MachineName
	version            string
	connected, working bool
	complaint          string
}

func older(have, want string) bool {
	wanted, wantErr := version.ParseSemantic(want)
	running, haveErr := version.ParseSemantic(have)
	return wantErr == nil && (haveErr != nil || running.LessThan(wanted))
}

// next returns the rollout after one more look at the agents, or nil when it has finished.
func next(r rollout, agents []agent, now time.Time) *rollout {
	if r.Halted != "" {
		return &r
	}
	before := r.Turns
	r.Turns = map[api.MachineName]time.Time{}
	var waiting []api.MachineName
	for _, a := range agents {
		since, told := before[a.name]
		switch outdated := older(a.version, r.Version); {
		case told && !outdated && a.working:
			r.Proven = true
		case told && now.Sub(since) > patience:
			r.Turns = nil
			r.Halted = fmt.Sprintf("%s is not working on %s after %s: %s", a.name, r.Version, api.Duration(patience), a.complaint)
			return &r
		case told:
			r.Turns[a.name] = since
		case outdated && a.connected:
			waiting = append(waiting, a.name)
		}
	}
	room := 1
	if r.Proven {
		room = r.AtOnce
	}
	for _, name := range waiting[:min(len(waiting), max(room-len(r.Turns), 0))] {
		r.Turns[name] = now
	}
	if len(r.Turns) == 0 {
		return nil
	}
	return &r
}

func summary(r *rollout, target string, agents []agent) api.AgentUpgrade {
	s := api.AgentUpgrade{Version: target, Upgrading: []api.MachineName{}, Waiting: []api.MachineName{}, Offline: []api.MachineName{}}
	if r != nil {
		s.Running, s.Halted = r.Halted == "", r.Halted
		s.Upgrading = append(s.Upgrading, slices.Sorted(maps.Keys(r.Turns))...)
	}
	for _, a := range agents {
		switch {
		case slices.Contains(s.Upgrading, a.name):
		case !older(a.version, target):
			s.Current++
		case a.connected:
			s.Waiting = append(s.Waiting, a.name)
		default:
			s.Offline = append(s.Offline, a.name)
		}
	}
	return s
}
