// Package members keeps a group of coordinators together: it lets newcomers in, watches who is fit to lead, and takes
// each request to the leader.
//
// Raft's configuration says who is a member. Every member greets the leader each second with what Raft does not know.
package members

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
	"drover.dev/drover/pkg/wake"
)

const (
	greetEvery = time.Second
	// silence is how long a member may miss its greetings and still count as reachable.
	silence = 4 * greetEvery
)

// ErrRemoved ends a member that the group no longer has.
var ErrRemoved = &api.Error{
	Status:  http.StatusGone,
	Message: "this coordinator is no longer a member: empty its data directory, and run `drover-coordinator join` if it is to be one again",
}

// Config describes this member.
type Config struct {
	Store *store.Store
	// Link is nil for a member that meets no other.
	Link    *peer.Link
	Group   peer.Group
	Address string
	Servers []string
	// Welcome is what a newcomer gets from this member.
	Welcome Welcome
}

// Group is the group as one member takes part in it.
type Group struct {
	Config

	mu sync.Mutex
	// heard holds each member's last greeting, on the leader.
	heard map[api.MemberID]heard
	// changing lets the leader weigh one change of membership at a time.
	changing sync.Mutex
}

// New starts nothing.
func New(cfg Config) *Group { return &Group{Config: cfg, heard: map[api.MemberID]heard{}} }

// greet returns the leader's revision.
func (g *Group) greet(ctx context.Context) (store.Revision, error) {
	own := greeting{
		Group: g.Group, Address: g.Address, Revision: g.Store.State().Revision(),
		ID: g.Store.ID(), Servers: g.Servers, Version: version.Version, Format: store.FormatVersion,
	}
	if err := g.Store.Writable(); err != nil {
		own.Trouble = err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	if g.Store.Leading() {
		return g.hear(ctx, own)
	}
	// A member that has been removed hears from no leader, so it has to ask around.
	var addresses []string
	if leader, known := g.Store.Leader(); known {
		addresses = append(addresses, leader.Address)
	} else {
		for _, m := range g.Store.Members() {
			addresses = append(addresses, m.Address)
		}
	}
	if len(addresses) == 0 {
		return 0, errors.New("the leader has not called: check that it can reach this member at " + g.Address)
	}
	return g.Link.Client(addresses...).Call[store.Revision](ctx, http.MethodPost, pathGreet, own)
}

// CatchUp waits until this member has every write that was acknowledged before the call.
func (g *Group) CatchUp(ctx context.Context) error {
	var target store.Revision
	for tries := 1; target == 0 || g.Store.State().Revision() < target; tries++ {
		if len(g.Store.Members()) == 1 && g.isMember(g.Store.ID()) {
			return g.Store.CatchUp(ctx)
		}
		revision, err := g.greet(ctx)
		switch {
		case api.Permanent(err):
			return err
		case err != nil && tries%50 == 20:
			slog.Warn("waiting for a leader; if most members are lost for good, stop this one and run `drover-coordinator recover`", "error", err)
		case target == 0:
			target = revision
		}
		if !wake.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// Run greets the leader until ctx ends, or until the leader turns this member away.
func (g *Group) Run(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var before store.Member
	var troubled []string
	wake.Loop(ctx, greetEvery, func(ctx context.Context) {
		if leader, _ := g.Store.Leader(); leader != before {
			before = leader
			slog.Info("leader", "member", leader.ID, "address", leader.Address, "this", leader.ID == g.Store.ID())
		}
		if _, refusal := g.greet(ctx); api.Permanent(refusal) {
			err = refusal
			stop()
		}
		if !g.Store.Leading() {
			return
		}
		if now := g.Warnings(); !slices.Equal(now, troubled) {
			troubled = now
			slog.Info("members", "warnings", now)
		}
		if g.Store.Writable() != nil {
			g.StepDown()
		}
	}, &g.Store.LeaderChanged)
	return err
}

// StepDown hands the leadership on if another member is fit for it, which spares the group an election.
func (g *Group) StepDown() {
	if _, err := g.successor(""); g.Store.Leading() && err == nil {
		if _, err := g.Transfer(""); err != nil {
			slog.Warn("cannot hand the leadership over", "error", err)
		}
	}
}

func (g *Group) isMember(id api.MemberID) bool {
	return slices.ContainsFunc(g.Store.Members(), func(m store.Member) bool { return m.ID == id })
}

// List returns the members. Only the leader knows how they are.
func (g *Group) List() []api.Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	var list []api.Member
	for _, m := range g.Store.Members() {
		last := g.heard[m.ID]
		member := api.Member{ID: m.ID, Address: m.Address, Servers: []string{}, Voter: m.Voter, Leader: m.ID == g.Store.ID(), LastSeen: last.at, Trouble: last.Trouble}
		if stored := profiles.Get(g.Store.State(), m.ID); stored != nil {
			member.Servers, member.Version = stored.Servers, stored.Version
		}
		switch {
		case member.Leader:
		case time.Since(last.at) > silence:
			member.Trouble = "unreachable"
		case member.Trouble == "" && (last.behind || !m.Voter):
			member.Trouble = "catching up"
		}
		list = append(list, member)
	}
	return list
}

// Warnings tells, on the leader, what puts the group at risk.
func (g *Group) Warnings() (warnings []string) {
	for _, m := range g.List() {
		if m.Trouble != "" {
			warnings = append(warnings, fmt.Sprintf("Coordinator %s at %s: %s", m.ID, m.Address, m.Trouble))
		}
	}
	return warnings
}
