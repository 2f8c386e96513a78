package probe_test

import (
	"net/netip"
	"slices"
	"testing"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/probe"
)

func TestOnlyAPeersOwnWholeMessageIsOpened(t *testing.T) {
	var keys [3]wgtypes.Key
	for i := range keys {
		keys[i], _ = wgtypes.GeneratePrivateKey()
	}
	secret := func(own, other int) probe.Secret {
		s, err := probe.NewSecret(keys[own], keys[other].PublicKey())
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	sent, receivers := probe.Message{From: netip.MustParseAddr("10.208.0.1"), Round: 7, MTU: 1380}, secret(1, 0)
	opens := func(data []byte) bool {
		got, ok := probe.Open(data, func(netip.Addr) probe.Secret { return receivers })
		return ok && got.Round == sent.Round
	}
	sealed := secret(0, 1).Seal(sent)
	if !opens(sealed) || len(sealed) != 1380+32 {
		t.Fatalf("a probe of %d bytes is not opened, or is not as long as WireGuard's packet", len(sealed))
	}
	if opens(secret(2, 1).Seal(sent)) {
		t.Error("a third machine can speak for the first")
	}
	if _, ok := probe.Open(probe.Secret(nil).Seal(sent), func(netip.Addr) probe.Secret { return nil }); ok {
		t.Error("a stranger is believed")
	}
	for length := range sealed {
		if opens(sealed[:length]) {
			t.Fatalf("the first %d bytes are enough", length)
		}
	}
	for _, i := range []int{0, 4, 5, 9, 17, 19, 50} {
		changed := slices.Clone(sealed)
		if changed[i] ^= 1; opens(changed) {
			t.Errorf("byte %d can be changed", i)
		}
	}
}
