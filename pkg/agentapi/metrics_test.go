package agentapi

import (
	"maps"
	"testing"

	"drover.dev/drover/pkg/api"
)

func TestPodsAreLeftOutOnlyWhenAsked(t *testing.T) {
	all := map[api.PodName]api.Figures{"": {CPU: 3}, "default/web": {CPU: 2}}
	if got := (Question{}).WithLatest(all).Latest; !maps.Equal(got, all) {
		t.Errorf("with pods: %v", got)
	}
	if got := (Question{NoPods: true}).WithLatest(all).Latest; len(got) != 1 || got[""].CPU != 3 {
		t.Errorf("without pods: %v", got)
	}
	if got := (Question{NoPods: true}).WithLatest(nil).Latest; len(got) != 0 {
		t.Errorf("before the first reading: %v", got)
	}
}
