package converge

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func joined(from, to int) (update agentapi.Update) {
	for i := from; i < to; i++ {
		high, low := byte(i/256), byte(i%256) //nolint:gosec // only made-up addresses
		update.Peers.Changed = append(update.Peers.Changed, agentapi.Peer{
			Name: api.MachineName(fmt.Sprint("machine-", i)), Key: api.WireGuardKey(fmt.Sprintf("%043d=", i)), Public: true,
			OverlayIP: netip.AddrFrom4([4]byte{10, 208, high, low}), PodCIDR: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 128 + high, low, 0}), 24),
			Endpoint: netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 19, high, low}), 51830), Sites: []agentapi.Site{"hetzner/hel1"},
		})
	}
	return update
}

func newAgent(tb testing.TB) *agent {
	tb.Helper()
	a := &agent{dir: state.Dir(tb.TempDir()), session: &agentapi.Session{}, troubles: map[string]error{}, saved: &state.Orders{}}
	a.orders.Store(a.saved)
	return a
}

func TestChangesOfPeersAreSavedInBatchesAndNoneIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(t)
		wantSaved := func(when string, peers int) {
			t.Helper()
			synctest.Wait()
			if orders, _, err := state.OrdersFile.Load(a.dir); err != nil || len(orders.Peers) != peers {
				t.Errorf("%s, %d peers are on disk, want %d (%v)", when, len(orders.Peers), peers, err)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		go a.keepOrdersSaved(ctx)
		a.take(ctx, joined(0, 1000))
		wantSaved("after the first update", 1000)
		a.take(ctx, joined(1000, 1001))
		wantSaved("right after a further join", 1000)
		time.Sleep(3 * time.Second)
		wantSaved("a little later", 1001)
		update := joined(1001, 1002)
		update.Desired = &agentapi.Desired{}
		a.take(ctx, update)
		wantSaved("with new orders for the machine itself", 1002)
		a.take(ctx, agentapi.Update{Peers: agentapi.PeerChanges{Removed: []api.MachineName{"machine-0"}}})
		stop()
		wantSaved("once the agent has stopped", 1001)
	})
}

func BenchmarkOneChangeAmongFiveThousandPeers(b *testing.B) {
	a := newAgent(b)
	var saver sync.WaitGroup
	b.Cleanup(saver.Wait)
	saver.Go(func() { a.keepOrdersSaved(b.Context()) })
	a.take(b.Context(), joined(0, 5000))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		update := joined(0, 1)
		update.Peers.Changed[0].Public = i%2 == 0
		a.take(b.Context(), update)
	}
}
