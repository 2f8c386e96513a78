package serve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/setup"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

func init() {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	klog.SetSlogLogger(slog.Default())
}

// group is coordinators on loopback, with real files and TLS, whose Kubernetes API is down.
type group struct {
	*testing.T
	key   *seal.Key
	admin client.Config
	all   []*node
}

type node struct {
	dir     config.Dir
	address string
	cancel  func()
	ended   chan error
}

func (g *group) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

// eventually outwaits the elections that a busy host may bring about at any time.
func (g *group) eventually(check func() error) {
	g.Helper()
	for giveUp := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(giveUp) {
			g.Fatal(err)
		}
	}
}

// newNode takes an address of its own on loopback, so that no other test's connection can take its port while it is stopped.
func (g *group) newNode() *node {
	listener, err := new(net.ListenConfig).Listen(g.Context(), "tcp", "127.0.0.73:0")
	g.must(err)
	defer listener.Close()
	return &node{dir: config.Dir(g.TempDir()), address: listener.Addr().String()}
}

func (g *group) start(n *node) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	n.cancel, n.ended = cancel, ended
	go func() {
		ended <- Run(ctx, n.dir)
		close(ended)
	}()
	g.Cleanup(func() {
		cancel()
		<-ended //nolint:errcheck // the tests that expect an error read it
	})
}

func (g *group) stop(n *node) {
	n.cancel()
	g.must(<-n.ended)
}

func newGroup(t *testing.T, size int) *group {
	t.Helper()
	g := &group{T: t}
	absent := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(absent.Close)
	n := g.newNode()
	cfg := config.Config{Member: "first", Group: "test", Listen: n.address, Address: n.address, Servers: []string{"https://" + n.address}}
	var err error
	g.key, err = seal.NewKey(seal.Generate())
	g.must(errors.Join(err, store.Create(n.dir.Store(cfg, nil), nil), n.dir.Save(cfg), n.dir.Write(config.SealKey, g.key.Text()), n.dir.Write(config.Kubeconfig,
		fmt.Appendf(nil, "clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n", absent.URL))))
	s, err := store.Open(n.dir.Store(cfg, nil))
	g.must(err)
	g.admin.Token, err = setup.Seed(t.Context(), s, g.key, &records.Cluster{ID: "test", Servers: cfg.Servers})
	g.admin.CA, g.all = string(pki.StoredPEM(s.State())), []*node{n}
	g.must(errors.Join(err, s.Close()))
	g.start(n)
	for len(g.all) < size {
		g.join()
	}
	g.settled()
	return g
}

func (g *group) options(n *node) setup.Options {
	return setup.Options{Dir: n.dir, Listen: n.address, Advertise: []string{n.address}}
}

// join goes by way of the newest member, which is seldom the leader.
func (g *group) join() {
	n := g.newNode()
	g.eventually(func() error { return setup.Join(g.Context(), g.options(n), g.key, g.all[len(g.all)-1].address) })
	g.all = append(g.all, n)
	g.start(n)
}

// at returns a client that has been given one member's address.
func (g *group) at(n *node) *client.Client {
	c, err := client.New(client.Config{Servers: []string{"https://" + n.address}, Token: g.admin.Token, CA: g.admin.CA})
	g.must(err)
	return c
}

// settled waits until every member answers, and all are voters in good order.
func (g *group) settled() (list []api.Member) {
	g.Helper()
	for _, n := range g.all {
		c := g.at(n)
		g.eventually(func() (err error) {
			list, err = c.Members(g.Context())
			if len(list) != len(g.all) || slices.ContainsFunc(list, func(m api.Member) bool { return !m.Voter || m.Trouble != "" || len(m.Servers) == 0 }) {
				return errors.Join(err, fmt.Errorf("members: %+v", list))
			}
			return nil
		})
	}
	return list
}

func (g *group) write(c *client.Client, name api.AccessTokenName) {
	g.Helper()
	g.eventually(func() error {
		_, err := c.CreateAccessToken(g.Context(), api.AccessTokenSpec{Name: name})
		if api.StatusOf(err) == http.StatusConflict {
			return nil
		}
		return err
	})
}

func (g *group) wantTokens(c *client.Client, count int) {
	g.Helper()
	g.eventually(func() error {
		tokens, err := c.AccessTokens(g.Context())
		if len(tokens) != count {
			return errors.Join(err, fmt.Errorf("tokens = %v, want %d", tokens, count))
		}
		return nil
	})
}

func TestFiveMembersHandOverAndShrink(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 5)
	c := g.at(g.all[4])
	g.write(c, "by-a-follower")
	next := g.settled()[2]
	g.eventually(func() error {
		_, err := c.TransferLeadership(t.Context(), next.ID)
		if list, _ := c.Members(t.Context()); len(list) == 0 || !list[2].Leader {
			return errors.Join(err, fmt.Errorf("members: %+v", list))
		}
		return nil
	})
	// The leader itself is removed, by a client that has to learn where to go.
	c = g.at(g.all[2])
	g.wantTokens(c, 2)
	g.eventually(func() error {
		if _, err := c.RemoveMember(t.Context(), next.ID); api.StatusOf(err) != http.StatusNotFound {
			return err
		}
		return nil
	})
	if err := <-g.all[2].ended; !errors.Is(err, members.ErrRemoved) {
		t.Errorf("the removed member ended with %v", err)
	}
	g.all = slices.Delete(g.all, 2, 3)
	g.settled()
	g.wantTokens(c, 2)
}

func TestARollingRestartLosesNothing(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 3)
	c := g.at(g.all[0])
	g.wantTokens(c, 1)
	for i, n := range g.all {
		g.stop(n)
		g.write(c, api.AccessTokenName(fmt.Sprint("without-", i)))
		g.start(n)
		g.settled()
	}
	g.wantTokens(c, 4)
}

func TestALostQuorumIsRecoveredAndTheOldMembersCannotUndoIt(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 3)
	survivor, lost := g.all[2], slices.Clone(g.all[:2])
	g.write(g.at(survivor), "before")
	// A member that has started again has caught up.
	g.stop(survivor)
	g.start(survivor)
	g.settled()
	for _, n := range g.all {
		g.stop(n)
	}
	g.must(setup.Recover(t.Context(), survivor.dir))
	g.all = []*node{survivor}
	g.start(survivor)
	g.settled()
	g.write(g.at(survivor), "after")

	for _, n := range lost {
		g.start(n)
	}
	g.join()
	g.settled()
	g.wantTokens(g.at(survivor), 3)
}

func TestOnlyTheSealKeyMakesAMember(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	first := g.all[0]
	other, err := seal.NewKey(seal.Generate())
	g.must(err)
	if err := setup.Join(t.Context(), g.options(g.newNode()), other, first.address); err == nil || !strings.Contains(err.Error(), "--seal-key") {
		t.Errorf("a join with another key: %v", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(g.admin.CA))
	for name, tc := range map[string]struct {
		tls     *tls.Config
		request string
		want    string
	}{
		"an admin token":               {&tls.Config{RootCAs: roots}, "POST " + members.PathAdmit, "403"},
		"a follower's headers":         {&tls.Config{RootCAs: roots}, "GET " + agentapi.PathDesired, "401"},
		"the members' name and no key": {&tls.Config{ServerName: "member.drover.invalid", InsecureSkipVerify: true}, "POST " + members.PathAdmit, "no reply"}, //nolint:gosec // the server's check is the point
		"the health check":             {&tls.Config{RootCAs: roots}, "GET /readyz", "200"},
	} {
		method, path, _ := strings.Cut(tc.request, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, "https://"+first.address+path, strings.NewReader("{}"))
		g.must(err)
		request.Header.Set("Authorization", "Bearer "+g.admin.Token)
		request.Header.Set("Drover-Caller-Address", "192.0.2.1:1")
		request.Header.Set("Drover-Caller-Certificate", base64.StdEncoding.EncodeToString(g.authority().Raw))
		got := "no reply"
		if reply, err := (&http.Transport{TLSClientConfig: tc.tls, DisableKeepAlives: true}).RoundTrip(request); err == nil {
			got = reply.Status[:3]
			_ = reply.Body.Close()
		}
		if got != tc.want {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
	if _, err := g.at(first).RemoveMember(t.Context(), "first"); api.StatusOf(err) != http.StatusConflict {
		t.Errorf("removing the only member: %v", err)
	}
	admin, err := setup.AdminConfig(t.Context(), first.dir, api.Duration(time.Hour))
	g.must(err)
	g.admin = admin
	if who, err := g.at(first).WhoAmI(t.Context()); err != nil || who.Role != api.Admin || who.Expires.IsZero() {
		t.Errorf("the seal key's token is %+v (%v)", who, err)
	}
}

func (g *group) authority() *x509.Certificate {
	chain, err := cert.ParseCertsPEM([]byte(g.admin.CA))
	g.must(err)
	return chain[0]
}

func TestClientsOfEitherAuthorityConnectUntilTheRotationEnds(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1)
	connects := func(pem string) bool {
		g.admin.CA = pem
		_, err := g.at(g.all[0]).WhoAmI(t.Context())
		return err == nil
	}
	old, c := g.admin.CA, g.at(g.all[0])
	next, err := c.StartRotation(t.Context())
	g.must(err)
	if next.PEM == old || !connects(old) || !connects(next.PEM) {
		t.Error("during the rotation, want both authorities to work")
	}
	_, err = c.FinishRotation(t.Context(), false)
	g.must(err)
	if connects(old) || !connects(next.PEM) {
		t.Error("after the rotation, want only the new authority to work")
	}
}
