package rig

import (
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/store"
)

// patience is far longer than a real member's, because every heartbeat costs real time.
const patience = 10 * time.Second

// group is three coordinators with real Raft between them. The Rig's Store, App, Crash and requests are the leader's.
// Its methods do nothing on a nil group.
type group struct {
	*store.MemoryGroup
	processes [3]*process
	// isolated is -1 while no member is.
	isolated  int
	reachable [3]bool
}

// ThreeMembers is a `before` for Run.
func ThreeMembers(r *Rig) {
	r.Must(r.Store.Close())
	members, err := store.OpenMemoryGroup(3, patience)
	r.Must(err)
	r.group = &group{MemoryGroup: members, isolated: -1, reachable: [3]bool{true, true, true}}
	for r.group.leader() < 0 {
		time.Sleep(time.Second)
	}
	r.Store = members.Members[r.group.leader()]
	r.seed()
	time.Sleep(patience)
}

// leader prefers one that the others can reach to one that has yet to notice that it is deposed.
func (g *group) leader() int {
	for i, s := range g.Members {
		if s.Leading() && g.reachable[i] {
			return i
		}
	}
	return -1
}

// start runs the coordinators that are not running.
func (g *group) start(r *Rig) {
	for i, p := range g.processes {
		if p == nil || p.ctx.Err() != nil {
			g.processes[i] = r.launch(g.Members[i])
		}
	}
	g.follow(r)
}

// follow takes a dead coordinator's Raft off the network, and points the Rig at the leader.
func (g *group) follow(r *Rig) {
	if g == nil {
		return
	}
	before := g.reachable
	for i, p := range g.processes {
		g.reachable[i] = i != g.isolated && p.ctx.Err() == nil
	}
	if g.reachable != before {
		g.Connect(func(i int) bool { return g.reachable[i] })
	}
	if i := g.leader(); i >= 0 {
		r.Store = g.Members[i]
		r.running.Store(g.processes[i])
	}
}

func (g *group) close(r *Rig) {
	if g == nil {
		return
	}
	for i, s := range g.Members {
		if g.processes[i] != nil {
			g.processes[i].wait()
		}
		r.Must(s.Close())
	}
}

// IsolateLeader cuts the leader off from the other two members, and from nothing else, until heal is called.
func (r *Rig) IsolateLeader() (heal func()) {
	r.group.isolated = slices.Index(r.group.Members, r.Store)
	r.group.follow(r)
	return func() { r.group.isolated = -1 }
}

// AnyDown is Down for any of the members.
func (r *Rig) AnyDown() bool {
	return r.Down() || r.group != nil && slices.ContainsFunc(r.group.processes[:], func(p *process) bool { return p.ctx.Err() != nil })
}
