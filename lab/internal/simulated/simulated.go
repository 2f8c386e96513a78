// Package simulated runs machines as goroutines. Their agents speak the real protocol to the coordinator, and their
// kubelets register Nodes and report pods as running without running anything.
package simulated

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/notice"
	"drover.dev/drover/pkg/version"
	"drover.dev/drover/pkg/wake"
)

var retryPause = wake.Backoff{First: 200 * time.Millisecond, Longest: 3 * time.Second}

// Fleet is the simulated machines of one lab.
type Fleet struct {
	Kubelets *Kubelets
	// BootTime is how long a machine takes to reach its agent.
	BootTime time.Duration

	addresses backend.Inert
	mu        sync.Mutex
	powerOff  map[string]func()
}

var assignment = regexp.MustCompile(`(?m)^(\w+)='([^']*)'$`)

// Start reads the invitation out of the user data, which a real machine would run.
func (f *Fleet) Start(ctx context.Context, spec backend.Spec) (backend.Addresses, error) {
	addresses, _ := f.addresses.Start(ctx, spec) // only counts
	values := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(spec.UserData, -1) {
		values[match[1]] = match[2]
	}
	if values["token"] == "" {
		return addresses, nil
	}
	m := &machine{
		kubelets: f.Kubelets, spec: spec, address: addresses.Public,
		invitation: api.Invitation{Servers: strings.Fields(values["servers"]), CAPin: values["pin"], Token: values["token"]},
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	m.ordinal = len(f.powerOff)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		if !wake.Sleep(ctx, f.BootTime) {
			return
		}
		if err := m.run(ctx); ctx.Err() == nil {
			slog.Warn("a simulated agent stopped", "machine", spec.Name, "error", err)
		}
	})
	if f.powerOff == nil {
		f.powerOff = map[string]func(){}
	}
	f.powerOff[spec.Name] = func() { cancel(); running.Wait() }
	return addresses, nil
}

// PowerOff stops a machine's agent and kubelet.
func (f *Fleet) PowerOff(_ context.Context, name string) error {
	f.mu.Lock()
	stop := f.powerOff[name]
	delete(f.powerOff, name)
	f.mu.Unlock()
	if stop != nil {
		stop()
	}
	return nil
}

// Destroy is PowerOff, as there is no disk.
func (f *Fleet) Destroy(ctx context.Context, name string) error { return f.PowerOff(ctx, name) }

type machine struct {
	kubelets   *Kubelets
	spec       backend.Spec
	address    netip.Addr
	invitation api.Invitation
	key        []byte
	// ordinal is how many machines were running when this one started.
	ordinal int
}

// retry repeats a step until it works or is refused for good.
func retry(ctx context.Context, step func() error) error {
	for failures := 1; ; failures++ {
		if err := step(); err == nil || api.Permanent(err) || !wake.Sleep(ctx, retryPause.After(failures)) {
			return err
		}
	}
}

func (m *machine) enrol(ctx context.Context, wireGuardKey api.WireGuardKey) (*agentapi.Client, error) {
	ca, err := agentapi.FetchCA(ctx, m.invitation.Servers, m.invitation.CAPin)
	if err != nil {
		return nil, err
	}
	request, requestErr := certs.NewRequest(m.key, pkix.Name{})
	anonymous, clientErr := agentapi.NewClient(m.invitation.Servers, ca, nil)
	if err := errors.Join(requestErr, clientErr); err != nil {
		return nil, err
	}
	defer anonymous.Close()
	offer := m.spec.Offer
	enrolled, err := anonymous.Enrol(ctx, agentapi.EnrolRequest{
		Token: m.invitation.Token, Hostname: m.spec.Name, CSR: request, WireGuardKey: wireGuardKey, AgentVersion: version.Version,
		Hardware: api.Hardware{Arch: offer.Arch, CPU: offer.CPU, Memory: offer.Memory, OS: "simulated", Addresses: []netip.Addr{m.address}},
	})
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(enrolled.Certificate, m.key)
	if err != nil {
		return nil, err
	}
	return agentapi.NewClient(m.invitation.Servers, ca, &certificate)
}

func (m *machine) run(ctx context.Context) (err error) {
	if m.key, err = certs.NewKey(); err != nil {
		return err
	}
	wireGuardKey := make([]byte, 32)
	_, _ = rand.Read(wireGuardKey) // never fails
	session := &agentapi.Session{}
	if err := retry(ctx, func() (err error) {
		session.Client, err = m.enrol(ctx, api.WireGuardKey(base64.StdEncoding.EncodeToString(wireGuardKey)))
		return err
	}); err != nil {
		return err
	}
	defer session.Client.Close()
	var background sync.WaitGroup
	defer background.Wait()
	var once sync.Once
	kubelet := &kubelet{Kubelets: m.kubelets, offer: m.spec.Offer}
	session.Answer = kubelet.answer
	return session.Run(ctx, func(updating context.Context, update agentapi.Update) {
		d := update.Desired
		if d == nil {
			return
		}
		kubelet.want(d)
		session.Edit(func(r *agentapi.Report) { r.Bootstrapped, r.Quiet = true, d.Suspend })
		once.Do(func() {
			background.Go(func() { kubelet.run(ctx) })
			if d.Notices != nil {
				background.Go(func() { m.watchNotices(updating, session, d) })
			}
		})
		session.FollowDrain(updating, d, func() (*drain.Drainer, error) { return m.drainer(updating, session.Client, d) })
	})
}

func (m *machine) watchNotices(ctx context.Context, session *agentapi.Session, d *agentapi.Desired) {
	// Fetched now, as a real kubelet's certificate is, because the coordinator may be down when the notice comes.
	drainer, err := m.drainer(ctx, session.Client, d)
	// All machines share one host, which a thousand of them asking at the real pace would fill.
	watcher := &notice.Watcher{Source: *d.Notices, Transport: m.spec.MetadataTransport(), Interval: max(notice.Interval, time.Duration(m.ordinal)*time.Millisecond)}
	session.AwaitNotice(ctx, watcher, d.Name, func() (*drain.Drainer, error) { return drainer, err })
}

// drainer uses a real kubelet certificate, so that a drain has a kubelet's rights and no more.
func (m *machine) drainer(ctx context.Context, client *agentapi.Client, d *agentapi.Desired) (*drain.Drainer, error) {
	request, err := certs.NewRequest(m.key, certs.NodeSubject(d.Name))
	if err != nil {
		return nil, err
	}
	config := &rest.Config{Host: d.Kubelet.APIServer, CAData: d.Kubelet.ClusterCA, KeyData: m.key}
	if err := retry(ctx, func() (err error) {
		config.CertData, err = client.KubeletCertificate(ctx, request)
		return err
	}); err != nil {
		return nil, err
	}
	return drain.New(config)
}
