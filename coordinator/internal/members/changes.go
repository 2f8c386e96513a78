package members

import (
	"context"
	"net/http"
	"slices"

	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// mostMembers leaves a group of five room to replace two.
const mostMembers = 7

func (g *Group) change(change func() error) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	return change()
}

// Application asks for a place in the group.
type Application struct {
	ID      api.MemberID `json:"id"`
	Address string       `json:"address"`
	Format  int          `json:"format"`
}

// Welcome is what a newcomer needs beside the seal key.
type Welcome struct {
	Group      peer.Group `json:"group"`
	Kubeconfig []byte     `json:"kubeconfig"`
	Mirror     string     `json:"mirror"`
}

// admit adds a member without a vote, so that one that never starts costs the group nothing.
func (g *Group) admit(_ context.Context, a Application) (Welcome, error) {
	return g.Welcome, g.change(func() error {
		if a.Format < store.FormatVersion {
			return api.Errorf(http.StatusConflict, "the cluster's data is in format %d and this build reads up to %d: upgrade drover-coordinator", store.FormatVersion, a.Format)
		}
		for _, m := range g.Store.Members() {
			if m.Address == a.Address && m.Voter {
				return api.Errorf(http.StatusConflict, "member %s has the address %s: if this host takes its place, run `drover members remove %[1]s` first", m.ID, m.Address)
			}
			// What an earlier try left.
			if m.Address == a.Address {
				if err := g.Store.RemoveMember(m.ID); err != nil {
					return err
				}
			}
		}
		if len(g.Store.Members()) >= mostMembers {
			return api.Errorf(http.StatusConflict, "the group has %d members, which is the limit: remove one first", mostMembers)
		}
		return g.Store.PutMember(store.Member{ID: a.ID, Address: a.Address})
	})
}

func (g *Group) find(id api.MemberID) (api.Member, error) {
	list := g.List()
	if i := slices.IndexFunc(list, func(m api.Member) bool { return m.ID == id }); i >= 0 {
		return list[i], nil
	}
	return api.Member{}, api.Errorf(http.StatusNotFound, "there is no member %q: see `drover members list`", id)
}

func fit(m api.Member) bool { return m.Voter && m.Trouble == "" }

// remove takes a member out, unless the rest could not carry on.
func (g *Group) remove(ctx context.Context, id api.MemberID) (removed api.Member, err error) {
	err = g.change(func() error {
		if removed, err = g.find(id); err != nil {
			return err
		}
		voters := slices.DeleteFunc(g.List(), func(m api.Member) bool { return m.ID == id || !m.Voter })
		if sound := slices.DeleteFunc(slices.Clone(voters), func(m api.Member) bool { return !fit(m) }); removed.Voter && 2*len(sound) <= len(voters) {
			return api.Errorf(http.StatusConflict, "without %s, %d of %d voters would be in order, which is no majority: add or repair a member first", id, len(sound), len(voters))
		}
		if removed.Leader {
			// The caller's next try reaches the successor, which can see the removal through and record it.
			if _, err := g.Transfer(""); err != nil {
				return err
			}
			return api.ErrNoLeader
		}
		if err := g.Store.RemoveMember(id); err != nil {
			return err
		}
		return g.Store.Update(ctx, func(tx *store.Tx) error {
			publish(tx, g.Store.Members())
			return nil
		})
	})
	return removed, err
}

// successor returns the member that is wanted, or with "" any other, if it is fit to lead.
func (g *Group) successor(wanted api.MemberID) (api.Member, error) {
	if wanted != "" {
		m, err := g.find(wanted)
		if err == nil && !fit(m) {
			err = api.Errorf(http.StatusConflict, "member %s cannot lead (%s): see `drover members list`", m.ID, m.Trouble)
		}
		return m, err
	}
	others := slices.DeleteFunc(g.List(), func(m api.Member) bool { return m.Leader || !fit(m) })
	if len(others) == 0 {
		return api.Member{}, api.Errorf(http.StatusConflict, "no other member is fit to lead: see `drover members list`")
	}
	return slices.MaxFunc(others, func(a, b api.Member) int { return a.LastSeen.Compare(b.LastSeen) }), nil
}

// Transfer hands the leadership to a member, or with "" to any other.
func (g *Group) Transfer(to api.MemberID) (api.Member, error) {
	m, err := g.successor(to)
	if err != nil || m.Leader {
		return m, err
	}
	m.Leader = true
	return m, g.Store.HandOver(store.Member{ID: m.ID, Address: m.Address})
}
