package upgrade

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/pkg/api"
)

var start = time.Unix(1e9, 0)

func fleet(versions ...string) (agents []agent) {
	for i, version := range versions {
		agents = append(agents, agent{name: api.MachineName(rune('a' + i)), version: version, connected: true, working: true})
	}
	return agents
}

func TestOneGoesFirstAndThenAFewAtATime(t *testing.T) {
	agents := fleet("1.9.0", "1.9.0", "1.11.0", "1.9.0", "1.9.0", "1.10.0-rc.1")
	agents[3].connected = false
	var rounds []string
	for r := next(rollout{Version: "1.10.0", AtOnce: 2}, agents, start); r != nil && len(rounds) < 9; r = next(*r, agents, start) {
		if again := next(*r, agents, start.Add(time.Minute)); !maps.Equal(again.Turns, r.Turns) {
			t.Fatalf("%v became %v before any had finished", r.Turns, again.Turns)
		}
		var round string
		for i, a := range agents {
			if !r.Turns[a.name].IsZero() {
				round, agents[i].version = round+string(a.name), r.Version
			}
		}
		rounds = append(rounds, round)
	}
	// c is newer, and d cannot be reached.
	if want := []string{"a", "be", "f"}; !slices.Equal(rounds, want) {
		t.Errorf("got %v, want %v", rounds, want)
	}
}

func TestAnAgentThatDoesNotWorkAfterwardsHaltsTheRest(t *testing.T) {
	agents := fleet("1.0.0", "1.0.0")
	r := next(rollout{Version: "2.0.0", AtOnce: 5}, agents, start)
	agents[0].version, agents[0].working, agents[0].complaint = "2.0.0", false, "no overlay"
	r = next(*next(*r, agents, start.Add(time.Minute)), agents, start.Add(patience+time.Second))
	r = next(*r, agents, start.Add(time.Hour))
	if got := summary(r, "2.0.0", agents); got.Running || len(got.Upgrading) > 0 || len(got.Waiting) != 1 || !strings.Contains(got.Halted, "no overlay") {
		t.Errorf("got %+v", got)
	}
}
