package sshjoin

import (
	"strings"
	"testing"
)

func TestAHostCannotBeAnOptionOrACommand(t *testing.T) {
	for host, valid := range map[string]bool{
		"rack-1.example.com": true, "admin@203.0.113.7": true, "2001:db8::1": true,
		"": false, "-v": false, "a b": false, "a;b": false, "$(a)": false,
	} {
		if err := (SSH{}).check(host); (err == nil) != valid {
			t.Errorf("%q: %v", host, err)
		}
	}
}

func TestAChangedHostKeyIsNotOfferedForAcceptance(t *testing.T) {
	const said = "@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\nHost key verification failed."
	if got := loginError(said, nil).Error(); strings.Contains(got, "--accept-new-host-key") || !strings.Contains(got, "ssh-keygen -R") {
		t.Errorf("got %q", got)
	}
}
