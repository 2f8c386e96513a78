package serve

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

func (g *group) page(n *node, token, path string) (string, error) {
	t, err := transport.New(transport.Config{Servers: []string{"https://" + n.address}, CA: []byte(g.admin.CA), Token: token})
	g.must(err)
	defer t.Close()
	body, err := t.Open(g.Context(), http.MethodGet, path, nil)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return string(text), err
}

func TestEveryMemberHasMetricsAndOnlyAnAdminGetsProfiles(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 3)
	viewer, err := g.at(g.all[0]).CreateAccessToken(t.Context(), api.AccessTokenSpec{Name: "prometheus", Role: api.Viewer})
	g.must(err)
	var leader *node
	g.eventually(func() error {
		var followers []*node
		for _, n := range g.all {
			page, err := g.page(n, viewer.Token, "/metrics")
			if err != nil {
				return err
			}
			if strings.Contains(page, "\ndrover_leader 0\n") {
				followers = append(followers, n)
			}
		}
		if len(followers) != 2 {
			return fmt.Errorf("%d members say that they follow", len(followers))
		}
		leader = g.all[slices.IndexFunc(g.all, func(n *node) bool { return !slices.Contains(followers, n) })]
		if _, err := g.page(leader, viewer.Token, "/debug/pprof/goroutine"); api.StatusOf(err) != http.StatusForbidden {
			return fmt.Errorf("a viewer asks for a profile: %w", err)
		}
		_, err := g.page(leader, g.admin.Token, "/debug/pprof/goroutine")
		return err
	})
	if _, err := g.page(leader, "wrong", "/metrics"); api.StatusOf(err) != http.StatusUnauthorized {
		t.Errorf("a wrong token asks for metrics: %v", err)
	}
}
