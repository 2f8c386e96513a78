package store

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"drover.dev/drover/pkg/api"
)

// process is a member on loopback whose timeouts never come, so that every election has another cause.
type process struct {
	*Store
	net.Listener
	log    *raft.InmemStore
	dialed sync.Map
	heard  sync.Map
}

// sockets is a process's Network.
type sockets struct{ *process }

func (s sockets) Close() error { return s.Listener.Close() }

func (s sockets) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err == nil {
		s.heard.Store(conn, true)
	}
	return conn, err
}

func (s sockets) Dial(address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(context.Background(), "tcp", address)
	if err == nil {
		s.dialed.Store(conn, true)
	}
	return conn, err
}

func hangUp(connections *sync.Map) {
	for conn := range connections.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (p *process) member() Member {
	return Member{ID: api.MemberID(p.Addr().String()), Address: p.Addr().String(), Voter: true}
}

func (p *process) kill() {
	_, _ = p.Listener.Close(), p.Store.Close()
	hangUp(&p.dialed)
	hangUp(&p.heard)
}

func (p *process) leads(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, p.CatchUp(ctx))
}

// processes returns a group that its first member leads.
func processes(t *testing.T, size int) (group []*process) {
	t.Helper()
	for i := range size {
		// An address of their own, so that no other test's connection takes the port of one that is dead.
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.74:0")
		must(t, err)
		p := &process{Listener: listener, log: raft.NewInmemStore()}
		config, snapshots, w := raftConfig(p.member().ID, time.Hour), raft.NewInmemSnapshotStore(), newWire(sockets{p}, p.member().Address)
		if i == 0 {
			must(t, raft.BootstrapCluster(config, p.log, p.log, snapshots, w, alone(p.member().ID, p.member().Address)))
		}
		p.Store, err = start(config, p.log, p.log, snapshots, w)
		must(t, err)
		t.Cleanup(p.kill)
		group = append(group, p)
		if group[0].leads(t); i > 0 {
			must(t, group[0].PutMember(p.member()))
		}
	}
	level(t, group)
	return group
}

// level waits until all have the whole log of the first, without which they could not win an election.
func level(t *testing.T, group []*process) {
	t.Helper()
	for _, p := range group {
		for giveUp := time.Now().Add(time.Minute); p.raft.AppliedIndex() < group[0].raft.LastIndex(); time.Sleep(time.Millisecond) {
			if time.Now().After(giveUp) {
				t.Fatalf("%s stays behind", p.ID())
			}
		}
	}
}

func TestADeadLeaderIsSucceededWithoutATimeout(t *testing.T) {
	group := processes(t, 5)
	for len(group) > 3 {
		term := group[0].raft.CurrentTerm()
		group[0].kill()
		group = group[1:]
		if group[0].leads(t); group[0].raft.CurrentTerm() != term+1 {
			t.Fatalf("it took %d elections", group[0].raft.CurrentTerm()-term)
		}
		// The dead member would be the first to stand next time.
		must(t, group[0].RemoveMember(group[0].Members()[0].ID))
		level(t, group)
	}
}

func TestBrokenConnectionsDeposeNoLiveLeader(t *testing.T) {
	group := processes(t, 3)
	term := group[0].Term()
	for _, text := range []string{"a", "b", "c"} {
		hangUp(&group[0].dialed)
		note(t, group[0].Store, "key", text)
		level(t, group)
	}
	if term.Err() != nil {
		t.Error("the leadership ended")
	}
}

func TestAnElectionGetsPastConnectionsToARestartedMember(t *testing.T) {
	group := processes(t, 3)
	// Having led, the second has connections to the others.
	for _, from := range []int{0, 1} {
		must(t, group[from].HandOver(group[1-from].member()))
		group[1-from].leads(t)
		level(t, []*process{group[1-from], group[from], group[2]})
	}
	hangUp(&group[1].dialed)
	group[0].kill()
	group[1].leads(t)
}

// A leader has several connections, which do not end at the same moment.
func TestEachFurtherHangUpCallsNoFurtherElection(t *testing.T) {
	for range 20 {
		group := processes(t, 3)
		term := group[0].raft.CurrentTerm()
		ctx, stop := context.WithCancel(t.Context())
		var hangingUp sync.WaitGroup
		hangingUp.Go(func() {
			for ctx.Err() == nil {
				if conn, err := (sockets{group[0]}).Dial(group[2].member().Address, time.Second); err == nil {
					_ = conn.Close()
				}
			}
		})
		group[0].kill()
		group[1].leads(t)
		stop()
		if hangingUp.Wait(); group[1].raft.CurrentTerm() != term+1 {
			t.Fatalf("it took %d elections", group[1].raft.CurrentTerm()-term)
		}
	}
}
