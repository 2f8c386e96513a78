package mesh_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// join enrols a host that says it has these addresses. The coordinator sees every request come from 192.0.2.1.
func join(r *rig.Rig, name api.MachineName, claims ...string) rig.Caller {
	r.Helper()
	r.Pass(time.Second)
	request := rig.NewEnrolRequest(r.MustCall[api.Invitation](http.MethodPost, "/v1/tokens", api.JoinTokenSpec{Name: name}).Token)
	for _, claim := range claims {
		request.Hardware.Addresses = append(request.Hardware.Addresses, netip.MustParseAddr(claim))
	}
	self, err := r.Enrol(request)
	r.Must(err)
	r.Pass(time.Second)
	return self
}

func poll(r *rig.Rig, self rig.Caller, since uint64) agentapi.Update {
	r.Helper()
	update, err := r.As[agentapi.Update](r.Context(), self, http.MethodGet, fmt.Sprintf("%s?peers=%d", agentapi.PathDesired, since), nil)
	r.Must(err)
	return update
}

func setPhase(r *rig.Rig, name api.MachineName, phase api.Phase) {
	r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
		records.Machines.Edit(tx, name, func(m *api.Machine) { m.Enter(phase, time.Now()) })
		return nil
	}))
}

func TestAnAgentCannotClaimAnAddressOrAnEndpoint(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		honest := join(r, "honest", "192.0.2.1")
		theirs := r.App().Mesh.Peer("honest")
		liar := join(r, "liar", theirs.OverlayIP.String(), "169.254.0.9", "127.0.0.1", "203.0.113.9")
		before := poll(r, honest, 0)
		got := before.Peers.Changed[0]
		if want := []netip.Addr{netip.MustParseAddr("203.0.113.9")}; got.Public || got.Relay || got.Endpoint.Addr().String() != "192.0.2.1" || !slices.Equal(got.Addresses, want) {
			t.Errorf("the others are told %+v", got)
		}

		revision := r.Store.State().Revision()
		paths := []api.Path{
			{To: "honest", State: api.Direct, Endpoint: netip.MustParseAddrPort("203.0.113.9:1")}, {To: "\x1b[2J", State: api.Down}, {To: "honest", State: "fine"},
		}
		_, err := r.As[struct{}](r.Context(), liar, http.MethodPost, agentapi.PathReport, agentapi.Report{Paths: paths})
		r.Must(err)
		r.Pass(time.Second)
		if !reflect.DeepEqual(r.App().Mesh.Peer("honest"), theirs) || r.Store.State().Revision() != revision {
			t.Error("a report has changed a peer, or has gone into Raft")
		}
		poll(r, liar, 0)
		if shown := r.MustCall[api.MachineNetwork](http.MethodGet, "/v1/network/liar", nil).Paths; !slices.Equal(shown, paths[:1]) {
			t.Errorf("its paths are shown as %+v", shown)
		}
	})
}

func TestAKubeletCannotClaimAnothersPods(t *testing.T) {
	for _, claim := range []string{"10.128.0.0/24", "10.128.0.128/25", "10.128.0.0/9", "10.208.0.1/32", "0.0.0.0/0"} {
		rig.Run(t, func(r *rig.Rig) {
			for _, m := range []struct{ name, pods string }{{"victim", "10.128.0.0/24"}, {"liar", claim}} {
				join(r, api.MachineName(m.name))
				r.Cluster.Put(&corev1.Node{Name: m.name, Spec: corev1.NodeSpec{
					ProviderID: records.Machines.Get(r.Store.State(), api.MachineName(m.name)).ID.ProviderID(), PodCIDRs: []string{m.pods},
				}})
				r.Pass(time.Second)
			}
			if victim, liar := r.App().Mesh.Peer("victim"), r.App().Mesh.Peer("liar"); victim.PodCIDR.String() != "10.128.0.0/24" || liar.PodCIDR.IsValid() {
				t.Errorf("after a claim of %s, the victim has %s and the liar %s", claim, victim.PodCIDR, liar.PodCIDR)
			}
		})
	}
}

func TestRelaysAreFewAndPassOnWhenOneGoes(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		watcher := join(r, "behind-nat", "192.168.0.2")
		for _, name := range []api.MachineName{"c", "b", "a"} {
			join(r, name, "192.0.2.1")
		}
		relays := func() (names []api.MachineName) {
			for _, n := range r.MustCall[[]api.MachineNetwork](http.MethodGet, "/v1/network", nil) {
				if n.Relay {
					names = append(names, n.Name)
				}
			}
			return names
		}
		if got := relays(); !slices.Equal(got, []api.MachineName{"b", "c"}) {
			t.Errorf("relays = %v, want the two oldest public machines", got)
		}
		cursor := poll(r, watcher, 0).Cursor.Peers
		r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/c", nil)
		r.Pass(time.Millisecond)
		changes := poll(r, watcher, cursor).Peers
		if changes.Reset || !slices.Equal(changes.Removed, []api.MachineName{"c"}) || len(changes.Changed) != 1 || !changes.Changed[0].Relay {
			t.Errorf("changes = %+v, want c removed at once and a made a relay", changes)
		}
	})
}

func TestAPathThatIsDownIsAWarning(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("web", 2, "1500m")
		r.AwaitRunning(2)
		from, to := r.Machines()[0].Name, r.Machines()[1].Name
		for state, want := range map[api.PathState]int{api.Relayed: 0, api.Down: 1} {
			r.Agents.Tell(from, func(report *agentapi.Report) { report.Paths = []api.Path{{To: to, State: state}} })
			if got := mesh.Warnings(r.Store.State(), r.App().Presence, time.Now()); len(got) != want {
				t.Errorf("with a path that is %s, the warnings are %q", state, got)
			}
		}
	})
}

func TestAKeyIsReplacedOnlyWhenDueAndNeverByAnothers(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		self, other := join(r, "self"), join(r, "other")
		offer := func(key api.WireGuardKey) int {
			_, err := r.As[struct{}](r.Context(), self, http.MethodPost, agentapi.PathWireGuardKey, agentapi.NextKey{Key: key})
			return api.StatusOf(err)
		}
		next := rig.NewEnrolRequest("").WireGuardKey
		setPhase(r, "self", api.Ready)
		if offer(next) != http.StatusForbidden || poll(r, self, 0).Desired.RotateKey {
			t.Error("a new key is taken or asked for before it is due")
		}
		if left := time.Until(r.MustCall[api.MachineNetwork](http.MethodGet, "/v1/network/self", nil).KeyExpires); left.Round(time.Hour) != 90*24*time.Hour {
			t.Errorf("the key lasts %s", left)
		}
		r.MustCall[api.MachineNetwork](http.MethodPost, "/v1/network/self/rotate-key", nil)
		if !poll(r, self, 0).Desired.RotateKey {
			t.Error("the agent is not asked for a key")
		}
		if offer(r.App().Mesh.Peer("other").Key) != http.StatusForbidden || offer(next+"\n") != http.StatusUnprocessableEntity {
			t.Error("another machine's key, or a malformed one, is not refused")
		}
		if first, repeated := offer(next), offer(next); first != 0 || repeated != 0 {
			t.Fatalf("the new key gets %d, and %d when repeated", first, repeated)
		}
		r.Pass(time.Millisecond)
		if poll(r, other, 0).Peers.Changed[0].Key != next || poll(r, self, 0).Desired.RotateKey {
			t.Error("the new key has not taken the old one's place")
		}
	})
}

func TestTheOperatorNamesAnEndpoint(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		join(r, "office", "192.168.0.2")
		set := func(text string) (api.MachineNetwork, error) {
			return r.Call[api.MachineNetwork](http.MethodPut, "/v1/network/office/endpoint", api.EndpointChoice{Endpoint: text})
		}
		for _, bad := range []string{"203.0.113.7", "203.0.113.7:0", "example.com:1", "127.0.0.1:1", "169.254.0.9:80", r.App().Mesh.Peer("office").OverlayIP.String() + ":1"} {
			if _, err := set(bad); api.StatusOf(err) != http.StatusUnprocessableEntity {
				t.Errorf("%s: got %v, want a refusal", bad, err)
			}
		}
		if n, err := set("[2001:db8::7]:4000"); err != nil || !n.Public || n.Endpoint.String() != "[2001:db8::7]:4000" {
			t.Errorf("got %+v, %v", n, err)
		}
		if n, err := set(""); err != nil || n.Public {
			t.Errorf("left to Drover again: got %+v, %v", n, err)
		}
	})
}

func TestOnlySettledMachinesOfALargeClusterHesitate(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		ready, starting, relay := join(r, "ready"), join(r, "starting"), join(r, "relay", "192.0.2.1")
		setPhase(r, "ready", api.Ready)
		setPhase(r, "relay", api.Ready)
		hesitation := func(self rig.Caller) time.Duration {
			r.Pass(time.Second)
			return poll(r, self, 0).Hesitation.Std()
		}
		if got := hesitation(ready); got != 0 {
			t.Errorf("among three machines it is %s", got)
		}
		r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
			for i := range 1000 {
				m := *records.Machines.Get(tx.State, "ready")
				m.Name = api.MachineName(fmt.Sprint("other-", i))
				records.Machines.Put(tx, m.Name, &m)
			}
			return nil
		}))
		if a, b, c := hesitation(ready), hesitation(starting), hesitation(relay); a != 3*time.Second || b != 0 || c != 0 {
			t.Errorf("it is %s for a Ready machine, %s for one that starts and %s for a relay", a, b, c)
		}
	})
}
