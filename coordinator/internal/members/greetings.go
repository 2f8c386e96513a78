package members

import (
	"context"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const profiles store.Table[api.MemberID, profile] = "members"

// profile is what the group remembers of a member.
type profile struct {
	ID      api.MemberID `json:"id"`
	Servers []string     `json:"servers"`
	Version string       `json:"version"`
	// Format is the newest that the member reads. A build may write a new one only once every member reads it.
	Format int `json:"format"`
}

// ServersOf returns the URLs at which machines and operators reach a member.
func ServersOf(s *store.State, id api.MemberID) []string {
	if p := profiles.Get(s, id); p != nil {
		return p.Servers
	}
	return nil
}

type greeting struct {
	profile
	Group    peer.Group     `json:"group"`
	Address  string         `json:"address"`
	Revision store.Revision `json:"revision"`
	Trouble  string         `json:"trouble,omitempty"`
}

type heard struct {
	greeting
	at time.Time
	// offered is the leader's revision then. A member that has reached it by its next greeting is keeping up.
	offered store.Revision
	behind  bool
}

func (g *Group) hear(ctx context.Context, hello greeting) (store.Revision, error) {
	group := g.Store.Members()
	i := slices.IndexFunc(group, func(m store.Member) bool { return m.ID == hello.ID })
	if i < 0 || hello.Group != g.Group {
		// A deposed leader may not have heard of a newcomer.
		if err := g.Store.StillLeader(); err != nil {
			return 0, err
		}
		return 0, ErrRemoved
	}
	revision := g.Store.State().Revision()
	g.mu.Lock()
	before, known := g.heard[hello.ID]
	if !known {
		before.offered = revision
	}
	now := heard{greeting: hello, at: time.Now(), offered: revision, behind: hello.Revision < before.offered}
	g.heard[hello.ID] = now
	g.mu.Unlock()
	if wanted := (store.Member{ID: hello.ID, Address: hello.Address, Voter: group[i].Voter || !now.behind}); wanted != group[i] {
		if err := g.change(func() error {
			if !g.isMember(hello.ID) {
				return ErrRemoved
			}
			return g.Store.PutMember(wanted)
		}); err != nil {
			return 0, err
		}
	}
	// A member may go on catching up though the leader's disk is full, or it has just been deposed.
	_ = g.Store.Update(ctx, func(tx *store.Tx) error {
		profiles.Put(tx, hello.ID, &hello.profile)
		publish(tx, g.Store.Members())
		return nil
	})
	return revision, nil
}

// publish makes the addresses that machines are given those of the voters.
func publish(tx *store.Tx, group []store.Member) {
	var servers []string
	profiles.DeleteWhere(tx, func(p *profile) bool {
		return !slices.ContainsFunc(group, func(m store.Member) bool { return m.ID == p.ID })
	})
	for _, m := range group {
		if p := profiles.Get(tx.State, m.ID); p != nil && m.Voter {
			for _, server := range p.Servers {
				if !slices.Contains(servers, server) {
					servers = append(servers, server)
				}
			}
		}
	}
	if cluster := *records.ClusterOf(tx.State); len(servers) > 0 && !slices.Equal(servers, cluster.Servers) {
		cluster.Servers = servers
		records.PutCluster(tx, &cluster)
	}
}
