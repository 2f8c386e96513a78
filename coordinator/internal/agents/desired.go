package agents

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/upgrade"
	"drover.dev/drover/coordinator/internal/web"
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

func (s *Service) update(r *http.Request, since agentapi.Cursor) (update agentapi.Update, err error) {
	state := s.Store.State()
	m, err := caller(state, r)
	if err != nil {
		return update, err
	}
	desired, err := s.desiredOf(state, m)
	if err != nil {
		return update, err
	}
	encoded, err := json.Marshal(desired)
	if update.Cursor.Desired = certs.Pin(encoded)[:16]; update.Cursor.Desired != since.Desired {
		update.Desired = desired
	}
	peers, next := s.Mesh.Since(m.Name, store.Revision(since.Peers))
	update.Peers, update.Cursor.Peers = peers, uint64(next)
	return update, err
}

func (s *Service) poll(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	defer s.Presence.Polling(m.ID)()
	changed, stop := wake.Listen(&s.WakeAll, &s.Mesh.PeersChanged, s.Mesh.MachineChanged(m.Name))
	defer stop()
	since := agentapi.Cursor{Desired: r.URL.Query().Get("desired")}
	since.Peers, _ = strconv.ParseUint(r.URL.Query().Get("peers"), 10, 64) // a bad cursor gets everything
	timeout := time.NewTimer(wait.Jitter(pollTime, 0.25))
	defer timeout.Stop()
	for expired := false; ; {
		update, err := s.update(r, since)
		if err != nil || expired || update.Desired != nil || !update.Peers.Empty() {
			web.Reply(w, update, err)
			return nil
		}
		select {
		case <-changed:
		case <-timeout.C:
			expired = true
		case <-r.Context().Done():
			return api.Errorf(http.StatusServiceUnavailable, "the coordinator is stopping")
		}
	}
}
