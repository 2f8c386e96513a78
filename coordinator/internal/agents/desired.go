package agents

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/upgrade"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/wake"
)

// pollTime stays under the minute after which load balancers cut a quiet request.
const pollTime = 40 * time.Second

func (s *Service) desiredOf(state *store.State, m *api.Machine) (desired *agentapi.Desired, err error) {
	desired = &agentapi.Desired{
		Name: m.Name, Phase: m.Phase, Servers: records.ClusterOf(state).Servers, CAPin: s.Desk.CA.Pin(), Upgrade: upgrade.Wanted(state, m),
	}
	if m.Role == api.Worker {
		if desired.Kubelet, err = s.kubeletOf(state, m); err != nil {
			return nil, err
		}
	}
	s.wantOverlay(state, m, desired)
	s.wantUpkeep(state, m, desired)
	return desired, nil
}

// changedDesired returns the caller's Desired, or nil if it is the one with the given hash, and its hash.
func (s *Service) changedDesired(r *http.Request, known string) (*agentapi.Desired, string, error) {
	state := s.Store.State()
	m, err := caller(state, r)
	if err != nil {
		return nil, "", err
	}
	desired, err := s.desiredOf(state, m)
	if err != nil {
		return nil, "", err
	}
	encoded, err := json.Marshal(desired)
	if hash := certs.Pin(encoded)[:16]; hash != known {
		return desired, hash, err
	}
	return nil, known, err
}

func (s *Service) poll(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	defer s.Presence.Polling(m.ID)()
	own, stopOwn := wake.Listen(&s.WakeAll, s.Mesh.MachineChanged(m.Name))
	defer stopOwn()
	query := r.URL.Query()
	since := agentapi.Cursor{Desired: query.Get("desired")}
	// A bad cursor gets everything.
	since.Peers, _ = strconv.ParseUint(query.Get("peers"), 10, 64)
	since.Digest, _ = strconv.ParseUint(query.Get("digest"), 10, 64)
	ctx, cancel := context.WithTimeout(r.Context(), wait.Jitter(pollTime, 0.25))
	defer cancel()
	for {
		desired, hash, err := s.changedDesired(r, since.Desired)
		if err != nil {
			return err
		}
		question := s.Figures.Next(m.ID)
		if desired == nil && question.ID == 0 && s.Mesh.Await(ctx, m.Name, since, own) {
			continue
		}
		if r.Context().Err() != nil {
			return api.Errorf(http.StatusServiceUnavailable, "the coordinator is stopping")
		}
		// It may have been deleted while it waited.
		if _, err := caller(s.Store.State(), r); err != nil {
			return err
		}
		return s.Mesh.Since(m.Name, since).Send(w, agentapi.Update{Cursor: agentapi.Cursor{Desired: hash}, Desired: desired, Question: question})
	}
}
