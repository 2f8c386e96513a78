package agentapi

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
)

// The paths through which figures reach the coordinator, which cannot connect to an agent.
const (
	PathQuestions = "/agent/v1/questions"
	PathTenants   = "/agent/v1/tenants"
)

// Question asks an agent for figures. The zero value asks nothing.
type Question struct {
	ID uint64 `json:"id"`
	// Period asks for the history of the machine or of Pod. Without it, the latest figures of all are wanted.
	Period api.Duration `json:"period,omitempty"`
	Pod    api.PodName  `json:"pod,omitempty"`
	// NoPods leaves the pods out of the latest figures, of which they are nearly all.
	NoPods bool `json:"noPods,omitempty"`
}

// WithLatest answers a question that has no Period.
func (q Question) WithLatest(all map[api.PodName]api.Figures) Answer {
	if own, known := all[""]; known && q.NoPods {
		all = map[api.PodName]api.Figures{"": own}
	}
	return Answer{Latest: all}
}

// Answer replies to the Question with the same ID.
type Answer struct {
	ID      uint64      `json:"id"`
	History api.History `json:"history,omitzero"`
	// Latest has the machine's own figures under the empty name.
	Latest map[api.PodName]api.Figures `json:"latest,omitempty"`
}

// Tenants are a node's pods, and what it offers them.
type Tenants struct {
	Allocatable api.Amounts   `json:"allocatable"`
	Pods        []api.NodePod `json:"pods"`
}

// answer goes on for as long as the coordinator replies to each answer with another question.
func (s *Session) answer(ctx context.Context, question Question) {
	for question.ID != 0 {
		var answer Answer
		if s.Answer != nil {
			answer = s.Answer(question)
		}
		answer.ID = question.ID
		// After a failure, the next question comes with a poll.
		question, _ = s.Client.t.Load().Call[Question](ctx, http.MethodPost, PathQuestions, answer)
	}
}

// Tenants names the pods whose control groups the agent sees.
func (c *Client) Tenants(ctx context.Context) (Tenants, error) {
	return c.t.Load().Get[Tenants](ctx, PathTenants)
}
