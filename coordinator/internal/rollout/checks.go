package rollout

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/util/version"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// mostBehind is how many minor versions Kubernetes lets a kubelet trail the API server by.
const mostBehind = 3

func checkSkew(field, kubelet, apiServer string) error {
	var p api.Problems
	if p.CheckKubernetesVersion(field, kubelet); len(p) > 0 {
		return p
	}
	server, err := version.ParseGeneric(apiServer)
	if err != nil {
		return api.Errorf(http.StatusServiceUnavailable, "the control plane's version is not known yet, so %s cannot be checked against it: see `drover status`", kubelet)
	}
	switch minor := version.MustParseGeneric(kubelet).Minor(); {
	case minor > server.Minor():
		return api.Invalid(field, "%s is newer than the control plane, which runs %s: upgrade the control plane first", kubelet, server)
	case minor+mostBehind < server.Minor():
		return api.Invalid(field, "%s is too old for the control plane, which runs %s: use 1.%d or later", kubelet, server, server.Minor()-mostBehind)
	}
	return nil
}

// checkRoom requires that a machine's successor could run beside it.
func (s *Service) checkRoom(ctx context.Context, state *store.State, f *api.Fleet, m *api.Machine) error {
	const why = "an update starts a new machine before it removes an old one"
	if limit := records.UsageOf(state).Exceeded(state, f, &m.Offer); limit != "" {
		return conflict("%s, and %s: raise it by one machine", why, limit)
	}
	driver, err := s.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	room, err := driver.Headroom(ctx, m.Offer)
	if err != nil {
		return fmt.Errorf("read the quotas of account %s: %w", m.Account, err)
	}
	if room.Known && room.Servers < 1 {
		return conflict("%s, and quota %s of account %s has no room for one more %s: ask the cloud to raise it", why, room.Quota, m.Account, m.InstanceType)
	}
	return nil
}
