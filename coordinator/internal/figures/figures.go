// Package figures fetches usage figures from agents when somebody asks for them. The coordinator stores none.
package figures

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

const (
	// holdTime is long, so that thousands of agents whom nobody asks cost next to nothing.
	holdTime = 4 * time.Minute
	// answerTime is how long a question waits for its agent.
	answerTime = 3 * time.Second
)

// line is one agent's standing request for questions.
type line struct {
	questions chan agentapi.Question
	listeners int
	waiting   map[uint64]chan agentapi.Answer
}

// Exchange passes questions to the agents that wait for them. The zero value is ready to use.
type Exchange struct {
	mu     sync.Mutex
	lines  map[api.MachineID]*line
	lastID uint64
}

func (e *Exchange) hangUp(id api.MachineID, l *line) {
	if l.listeners == 0 && len(l.waiting) == 0 {
		delete(e.lines, id)
	}
}

// Listen takes an agent's answer, and holds its request until there is another question.
func (e *Exchange) Listen(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	answer, err := web.Read[agentapi.Answer](w, r)
	if err != nil {
		return err
	}
	e.mu.Lock()
	if e.lines == nil {
		e.lines = map[api.MachineID]*line{}
	}
	l := e.lines[m.ID]
	if l == nil {
		l = &line{questions: make(chan agentapi.Question), waiting: map[uint64]chan agentapi.Answer{}}
		e.lines[m.ID] = l
	}
	l.listeners++
	select {
	case l.waiting[answer.ID] <- answer:
	default:
	}
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		l.listeners--
		e.hangUp(m.ID, l)
	}()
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
	errNotListening = errors.New("its agent is not connected, or reports no figures")
	errNoAnswer     = errors.New("its agent did not answer in time")
)

// Ask puts a question to a machine's agent.
func (e *Exchange) Ask(ctx context.Context, id api.MachineID, question agentapi.Question) (agentapi.Answer, error) {
	answers := make(chan agentapi.Answer, 1)
	e.mu.Lock()
	l := e.lines[id]
	if l != nil {
		e.lastID++
		question.ID, l.waiting[e.lastID] = e.lastID, answers
	}
	e.mu.Unlock()
	if l == nil {
		return agentapi.Answer{}, errNotListening
	}
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(l.waiting, question.ID)
		e.hangUp(id, l)
	}()
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	for questions := l.questions; ; questions = nil {
		select {
		case questions <- question:
		case answer := <-answers:
			return answer, nil
		case <-ctx.Done():
			return agentapi.Answer{}, errNoAnswer
		}
	}
}
