package handover

import (
	"testing"
	"time"
)

func TestWhatKeepsTheStartupTaintOn(t *testing.T) {
	for _, tc := range []struct {
		name  string
		facts facts
		held  bool
	}{
		{"nothing is awaited", facts{}, false},
		{"pods are left to the scheduler", facts{podsLeft: true}, false},
		{"a daemon is coming", facts{daemonsComing: true}, true},
		{"a daemon does not come", facts{daemonsComing: true, age: daemonTime}, false},
		{"a daemon needs the taint gone", facts{daemonsShutOut: true}, false},
		{"pods wait for a GPU", facts{lacking: true, podsLeft: true, age: 5 * time.Minute}, true},
		{"no pod waits for the GPU", facts{lacking: true}, false},
		{"the GPU is overdue", facts{lacking: true, podsLeft: true, overdue: true, age: time.Hour}, false},
		{"the device plugin may be shut out", facts{lacking: true, podsLeft: true, daemonsShutOut: true}, false},
		{"the not-ready taint is about to go", facts{lacking: true, tainted: true, podsLeft: true, daemonsShutOut: true}, true},
		{"a spread's other zone is booting", facts{podsLeft: true, peersBooting: true, age: 20 * time.Second}, true},
		{"a spread's other zone is late", facts{podsLeft: true, peersBooting: true, age: peerTime}, false},
		{"a trickle goes on", facts{podsComing: true, age: 5 * time.Minute}, true},
		{"a trickle never ends", facts{podsComing: true, age: trickleTime}, false},
		{"a trickle keeps other pods waiting", facts{podsComing: true, podsLeft: true, age: briefTrickleTime}, false},
		{"a trickle keeps a daemon waiting", facts{podsComing: true, daemonsShutOut: true, age: briefTrickleTime}, false},
	} {
		if reason := tc.facts.hold(); (reason != "") != tc.held {
			t.Errorf("%s: waits for %q, want held = %t", tc.name, reason, tc.held)
		}
	}
}
