//go:build simulated

// Package members tests three coordinator processes under kill -9 and partitions.
package members

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
	"drover.dev/drover/pkg/wake"
)

var lab *labtest.Lab

func TestMain(m *testing.M) {
	labtest.Main(m, &lab, remote.Options{Simulated: true, Coordinators: 3})
}

func awaitMembers(t *testing.T) {
	t.Helper()
	labtest.Eventually(t, 2*time.Minute, func() error {
		list, err := lab.Client.Members(t.Context())
		if err == nil && slices.ContainsFunc(list, func(m api.Member) bool { return m.Trouble != "" }) {
			return fmt.Errorf("members: %+v", list)
		}
		return err
	})
}

// awaitFleet waits until so many pods run, each on a machine of its own whose agent is connected, and the cloud holds
// just those machines' servers.
func awaitFleet(t *testing.T, c *client.Client, pods int) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(lab.Try("drover machines list; drover status; kubectl get pods -o wide", ""))
		}
	}()
	labtest.Eventually(t, time.Minute, func() error {
		machines, err := c.Machines(t.Context(), client.MachineFilter{})
		servers := labtest.Must(remote.Servers.Call(t.Context(), lab.Lab, remote.None{}))(t)
		ready, _ := lab.Try("kubectl get deployment web -o jsonpath={.status.readyReplicas}", "")
		sound := slices.DeleteFunc(slices.Clone(machines), func(m api.Machine) bool { return m.Phase != api.Ready || !m.Live.AgentConnected })
		if err != nil || len(machines) != pods || len(sound) != pods || len(servers) != pods || ready != fmt.Sprint(pods) {
			return fmt.Errorf("%d machines, %d of them Ready and connected, %d servers and %q pods, want %d of each (%w)", len(machines), len(sound), len(servers), ready, pods, err)
		}
		return nil
	})
}

// The host port gives each pod a machine of its own.
const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {kubernetes.io/arch: amd64}
      containers: [{name: web, image: web.invalid/web, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 500m}}}]
`

func TestFaultsDuringAScaleUpLoseNothingAndTheHistoryIsLinearizable(t *testing.T) {
	lab.Feed(t, "kubectl apply -f -", deployment)
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	h := &history{start: time.Now()}
	for i, server := range lab.Drover.Servers {
		writer := labtest.Must(client.New(client.Config{Servers: []string{server}, Token: lab.Drover.Token, CA: lab.Drover.CA}))(t)
		callers.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(i))); wake.Sleep(ctx, 20*time.Millisecond); { //nolint:gosec // no secret
				h.write(writer, api.AccessTokenName(fmt.Sprint("key-", random.IntN(keys))), random.IntN(2) == 0)
			}
		})
		// A reader that stays with one member would see a deposed leader's old records.
		reader := pinned(server)
		callers.Go(func() {
			for wake.Sleep(ctx, 20*time.Millisecond) {
				h.read(ctx, reader)
			}
		})
	}
	var acknowledged []api.AccessTokenName
	callers.Go(func() {
		for i := 0; i < 800 && wake.Sleep(ctx, 50*time.Millisecond); i++ {
			if issued, err := lab.Client.CreateAccessToken(ctx, api.AccessTokenSpec{Name: api.AccessTokenName(fmt.Sprint("kept-", i))}); err == nil {
				acknowledged = append(acknowledged, issued.Name)
			} else if api.StatusOf(err) == http.StatusConflict && !api.ErrReplyLost.Is(err) {
				t.Errorf("a retry was run a second time: %v", err)
			}
		}
	})

	// Each fault lasts until writes have gone through in spite of it.
	progress := func() {
		before := h.acknowledged.Load()
		labtest.Eventually(t, 2*time.Minute, func() error {
			if h.acknowledged.Load() < before+40 {
				return fmt.Errorf("only %d writes went through", h.acknowledged.Load()-before)
			}
			return nil
		})
	}
	killLeader := func() {
		labtest.Must(remote.Kill.Call(ctx, lab.Lab, remote.Leader))(t)
		progress()
	}
	isolate := func(member int) func() {
		return func() {
			labtest.Must(remote.Isolate.Call(ctx, lab.Lab, member))(t)
			labtest.Eventually(t, 2*time.Minute, func() error {
				list, err := lab.Client.Members(ctx)
				if !slices.ContainsFunc(list, func(m api.Member) bool { return m.Trouble == "unreachable" }) {
					return fmt.Errorf("the partition does not show: %+v (%w)", list, err)
				}
				return nil
			})
			progress()
			labtest.Must(remote.Heal.Call(ctx, lab.Lab, remote.None{}))(t)
		}
	}
	killAll := func() {
		for member := range 3 {
			labtest.Must(remote.KillMember.Call(ctx, lab.Lab, member+1))(t)
		}
		progress()
	}
	faults := []func(){killLeader, isolate(0), killAll, isolate(2), killLeader}
	for i, fault := range faults {
		lab.Sh(t, "kubectl scale deployment web --replicas %d", 3*(i+1))
		// Into the middle of the buying, a little later each time.
		time.Sleep(time.Duration(i) * 100 * time.Millisecond)
		fault()
		awaitMembers(t)
	}
	stop()
	callers.Wait()

	awaitFleet(t, lab.Client, 3*len(faults))
	if stats := labtest.Must(remote.Stats.Call(t.Context(), lab.Lab, api.Hetzner))(t); stats.Created != 3*len(faults) {
		t.Errorf("%d servers were made for %d pods", stats.Created, 3*len(faults))
	}
	tokens := labtest.Must(lab.Client.AccessTokens(t.Context()))(t)
	for _, name := range acknowledged {
		if !slices.ContainsFunc(tokens, func(t api.AccessToken) bool { return t.Name == name }) {
			t.Errorf("the acknowledged write %s is lost", name)
		}
	}
	t.Logf("%d operations, %d acknowledged writes among them, %d of unknown outcome; %d more writes kept", len(h.operations), h.acknowledged.Load(), h.unknown.Load(), len(acknowledged))
	if result := porcupine.CheckOperationsTimeout(model, h.operations, time.Minute); result != porcupine.Ok {
		t.Errorf("the history is not shown to be linearizable: %s", result)
	}
	if porcupine.CheckOperations(model, h.withStaleRead()) {
		t.Error("the checker passes a history with a stale read planted in it")
	}
}
