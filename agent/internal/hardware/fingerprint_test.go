package hardware

import "testing"

func TestOnlyAnotherHostDiffers(t *testing.T) {
	on := func(uuid string, macs ...string) Fingerprint { return Fingerprint{UUID: uuid, MACs: macs} }
	for _, tc := range []struct {
		name     string
		was, now Fingerprint
		want     bool
	}{
		{"a clone that kept the MAC", on("1", "a"), on("2", "a"), true},
		{"a new card in the same server", on("1", "a"), on("1", "b"), false},
		{"another board without DMI", on("", "a"), on("", "b"), true},
		{"one of two cards replaced", on("", "a", "b"), on("", "b", "c"), false},
		{"a card that has not come up yet", on("", "a"), on(""), false},
	} {
		if got := tc.now.Differs(tc.was); got != tc.want {
			t.Errorf("%s: got %v", tc.name, got)
		}
	}
}
