package admission

import (
	"strings"
	"testing"
)

func TestTheWebhookIsCalledAtTheLeaderAndOneOtherMember(t *testing.T) {
	for _, tc := range []struct{ all, leaders, want string }{
		{"a", "a", "a"},
		{"a b c d e", "d", "d a"},
		{"a1 a2 b c", "a1 a2", "a1 b"},
		{"a1 a2 a3", "a1 a2 a3", "a1 a2"},
		{"a b c", "", "a b"},
	} {
		if got := strings.Join(addresses(strings.Fields(tc.all), strings.Fields(tc.leaders)), " "); got != tc.want {
			t.Errorf("of %s, with the leader at %q: got %s, want %s", tc.all, tc.leaders, got, tc.want)
		}
	}
}
