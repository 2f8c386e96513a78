package store

import (
	"github.com/hashicorp/raft"

	"drover.dev/drover/pkg/api"
)

// Member is one coordinator in the Raft group.
type Member struct {
	ID api.MemberID
	// Address is where the other members reach it.
	Address string
	Voter   bool
}

// ID names this member.
func (s *Store) ID() api.MemberID { return s.id }

// Members returns the group as this member knows it.
func (s *Store) Members() []Member {
	var members []Member
	for _, server := range s.raft.GetConfiguration().Configuration().Servers {
		members = append(members, Member{ID: api.MemberID(server.ID), Address: string(server.Address), Voter: server.Suffrage == raft.Voter})
	}
	return members
}

// PutMember adds a member, gives it a vote or changes its address. It takes no vote away.
func (s *Store) PutMember(m Member) error {
	put := s.raft.AddNonvoter
	if m.Voter {
		put = s.raft.AddVoter
	}
	return explain(put(raft.ServerID(m.ID), raft.ServerAddress(m.Address), 0, commitTimeout).Error())
}

// RemoveMember takes a member out of the group.
func (s *Store) RemoveMember(id api.MemberID) error {
	return explain(s.raft.RemoveServer(raft.ServerID(id), 0, commitTimeout).Error())
}

// HandOver passes the leadership to a voter.
func (s *Store) HandOver(to Member) error {
	return explain(s.raft.LeadershipTransferToServer(raft.ServerID(to.ID), raft.ServerAddress(to.Address)).Error())
}
