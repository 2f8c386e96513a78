// Package figures fetches usage figures from agents when somebody asks for them. The coordinator stores none.
package figures

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

const (
	// holdTime is short, because a request that is held for each of thousands of agents takes much memory.
	holdTime = 30 * time.Second
	// answerTime is how long a question waits for its agent.
	answerTime = 3 * time.Second
)

// line holds the questions for one agent, while there are any or it listens for more.
type line struct {
	questions chan agentapi.Question
	listeners int
	waiting   map[uint64]chan agentapi.Answer
}

// Exchange passes questions to agents. The first goes with a poll's reply, and the next with the reply to its answer.
type Exchange struct {
	Presence *presence.Board
	// Wake has a machine's poll call Next.
	Wake func(api.MachineName)

	mu     sync.Mutex
	lines  map[api.MachineID]*line
	lastID uint64
}

// edit changes a machine's line, and then sees that it is kept only while in use and that no question is left lying.
func (e *Exchange) edit(m *api.Machine, edit func(*line)) *line {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lines == nil {
		e.lines = map[api.MachineID]*line{}
	}
	l := e.lines[m.ID]
	if l == nil {
		l = &line{questions: make(chan agentapi.Question, 32), waiting: map[uint64]chan agentapi.Answer{}}
		e.lines[m.ID] = l
	}
	if edit(l); l.listeners == 0 && len(l.waiting) == 0 {
		delete(e.lines, m.ID)
	} else if l.listeners == 0 && len(l.questions) > 0 {
		e.Wake(m.Name)
	}
	return l
}

// Next returns a question for a poll to carry, or the zero value.
func (e *Exchange) Next(id api.MachineID) (question agentapi.Question) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if l := e.lines[id]; l != nil && l.listeners == 0 {
		select {
		case question = <-l.questions:
		default:
		}
	}
	return question
}

// Listen takes an agent's answer, and holds its request for a while in case there is another question.
func (e *Exchange) Listen(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	answer, err := web.Read[agentapi.Answer](w, r)
	if err != nil {
		return err
	}
	l := e.edit(m, func(l *line) {
		l.listeners++
		select {
		case l.waiting[answer.ID] <- answer:
		default:
		}
	})
	defer e.edit(m, func(l *line) { l.listeners-- })
	var question agentapi.Question
	select {
	case question = <-l.questions:
	case <-time.After(wait.Jitter(holdTime, 0.25)):
	case <-r.Context().Done():
	}
	web.Reply(w, question, nil)
	return nil
}

var (
	errNotConnected = errors.New("its agent is not connected")
	errNoAnswer     = errors.New("its agent did not answer in time")
)

// Ask puts a question to a machine's agent.
func (e *Exchange) Ask(ctx context.Context, m *api.Machine, question agentapi.Question) (agentapi.Answer, error) {
	if !e.Presence.Of(m.ID, time.Now()).Connected {
		return agentapi.Answer{}, errNotConnected
	}
	answers := make(chan agentapi.Answer, 1)
	e.edit(m, func(l *line) {
		e.lastID++
		question.ID, l.waiting[e.lastID] = e.lastID, answers
		select {
		case l.questions <- question:
		default: // it has stopped taking them
		}
	})
	defer e.edit(m, func(l *line) { delete(l.waiting, question.ID) })
	select {
	case answer := <-answers:
		return answer, nil
	case <-time.After(answerTime):
	case <-ctx.Done():
	}
	return agentapi.Answer{}, errNoAnswer
}
