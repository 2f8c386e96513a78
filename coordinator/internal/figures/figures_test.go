package figures_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func TestQuestionsReachAnAgentByItsPollAndThenByItsAnswers(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		self, err := r.Enrol(rig.NewEnrolRequest(r.MustCall[api.Invitation](http.MethodPost, "/v1/tokens", api.JoinTokenSpec{}).Token))
		r.Must(err)
		top := func() api.Reading { return r.MustCall[[]api.Reading](http.MethodGet, "/v1/top", nil)[0] }
		if got := top(); !strings.Contains(got.Unavailable, "not connected") {
			t.Errorf("before its first poll: %+v", got)
		}
		poll := func(since agentapi.Cursor) agentapi.Update {
			for {
				update, err := r.As[agentapi.Update](r.Context(), self, http.MethodGet, since.Path(), nil)
				if r.Must(err); since.Desired == "" || update.Question.ID != 0 {
					return update
				}
				since = update.Cursor
			}
		}
		answer := func(q agentapi.Question) agentapi.Question {
			next, err := r.As[agentapi.Question](r.Context(), self, http.MethodPost, agentapi.PathQuestions, agentapi.Answer{ID: q.ID, Latest: map[api.PodName]api.Figures{"": {}}})
			r.Must(err)
			return next
		}
		cursor := poll(agentapi.Cursor{}).Cursor
		for range 2 {
			answered := make(chan int)
			go func() {
				count := 0
				for q := poll(cursor).Question; q.ID != 0; q = answer(q) {
					count++
				}
				answered <- count
			}()
			r.Pass(time.Second)
			start := time.Now()
			for _, got := range []api.Reading{top(), top(), top()} {
				if got.Unavailable != "" || time.Since(start) > 0 {
					t.Errorf("after %s: %+v", time.Since(start), got)
				}
			}
			if count := <-answered; count != 3 || time.Since(start) > time.Minute {
				t.Errorf("the agent answered %d questions, and was held for %s", count, time.Since(start))
			}
		}
		poll(agentapi.Cursor{})
		if got := top(); !strings.Contains(got.Unavailable, "in time") {
			t.Errorf("with an agent that is silent: %+v", got)
		}
	})
}
