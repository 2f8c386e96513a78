package api

import (
	"net/http"
	"time"
)

// ErrNoLeader says that a request met a change of leader. It is safe to repeat with the same request ID.
var ErrNoLeader = &Error{
	Status:  http.StatusServiceUnavailable,
	Message: "no coordinator leads just now: try again, and if this lasts, check that most of the members run and reach each other",
}

// MemberID names a coordinator.
type MemberID string

// Member is one coordinator of a cluster.
type Member struct {
	ID      MemberID `json:"id"`
	Address string   `json:"address" doc:"Where the other members reach it."`
	Servers []string `json:"servers" doc:"Where machines and operators reach it."`
	Leader  bool     `json:"leader"`
	Voter   bool     `json:"voter" doc:"False until it has caught up for the first time."`
	Version string   `json:"version,omitempty"`
	// Trouble is empty for a member that could take over.
	Trouble  string    `json:"trouble,omitempty"`
	LastSeen time.Time `json:"lastSeen,omitzero"`
}

// Transfer asks for another leader.
type Transfer struct {
	To MemberID `json:"to,omitempty" doc:"Default: any member that is fit to lead."`
}

// Authority is the state of the coordinator's certificate authority.
type Authority struct {
	Pin      string        `json:"pin"`
	PEM      string        `json:"pem"`
	Expires  time.Time     `json:"expires"`
	Rotating bool          `json:"rotating" doc:"The authority before it is still trusted."`
	Waiting  []MachineName `json:"waiting" doc:"Machines that have not yet been seen with a certificate of this authority."`
}
