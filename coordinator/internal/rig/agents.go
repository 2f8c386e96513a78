package rig

import (
	"context"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

// BootTime is how long a server takes to reach its agent.
const BootTime = 30 * time.Second

// Agents is the emulator's back end: each server gets a stand-in agent and kubelet.
type Agents struct {
	backend.Inert
	// EditNode, if set before a machine boots, changes its Node before it registers.
	EditNode func(*corev1.Node)
	// OnDesired, if set before a machine boots, sees each change of its desired state and may change its report.
	OnDesired func(*agentapi.Desired, *agentapi.Report)
	// NoUpgrades keeps each kubelet at the version that it registered with.
	NoUpgrades atomic.Bool

	rig  *Rig
	mu   sync.Mutex
	stop map[string]context.CancelFunc
	// enrolled holds each machine's latest agent.
	enrolled sync.Map
}

func newAgents(r *Rig) *Agents { return &Agents{rig: r, stop: map[string]context.CancelFunc{}} }

var tokenLine = regexp.MustCompile(`(?m)^token='([^']*)'$`)

// TokenIn returns the join token in a server's user data, or "".
func TokenIn(userData string) string {
	if match := tokenLine.FindStringSubmatch(userData); match != nil {
		return match[1]
	}
	return ""
}

// Start boots a server.
func (a *Agents) Start(ctx context.Context, spec backend.Spec) (backend.Addresses, error) {
	addresses, err := a.Inert.Start(ctx, spec)
	if token := TokenIn(spec.UserData); token != "" {
		ctx, cancel := context.WithCancel(a.rig.ctx) //nolint:gosec // PowerOff cancels
		a.mu.Lock()
		a.stop[spec.Name] = cancel
		a.mu.Unlock()
		go a.run(ctx, spec, token, addresses.Public)
	}
	return addresses, err
}

// Restore is Start, as there is no disk.
func (a *Agents) Restore(ctx context.Context, spec backend.Spec, _ backend.SnapshotID) (backend.Addresses, error) {
	return a.Start(ctx, spec)
}

// PowerOff stops a server's agent, and its Node turns NotReady.
func (a *Agents) PowerOff(_ context.Context, name string) error {
	a.mu.Lock()
	if stop := a.stop[name]; stop != nil {
		stop()
	}
	a.mu.Unlock()
	a.SetReady(api.MachineName(name), false)
	return nil
}

// Destroy is PowerOff.
func (a *Agents) Destroy(ctx context.Context, name string) error { return a.PowerOff(ctx, name) }

func readiness(ready bool) []corev1.NodeCondition {
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionUnknown}[ready]
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now()}}
}

// SetReady changes a Node's Ready condition.
func (a *Agents) SetReady(name api.MachineName, ready bool) {
	a.rig.Cluster.Edit("", string(name), func(node *corev1.Node) { node.Status.Conditions = readiness(ready) })
}

// Tell has a machine's agent change its report and send it.
func (a *Agents) Tell(name api.MachineName, edit func(*agentapi.Report)) {
	found, _ := a.enrolled.Load(name)
	running, ok := found.(*agent)
	if !ok {
		a.rig.Fatalf("machine %s has no agent", name)
	}
	running.tell(a.rig.ctx, edit)
}

// NewEnrolRequest returns what a new amd64 host with keys of its own would send.
func NewEnrolRequest(token string) agentapi.EnrolRequest {
	key, _ := certs.NewKey()
	request, _ := certs.NewRequest(key, pkix.Name{})
	wireGuardKey := make([]byte, 32)
	_, _ = rand.Read(wireGuardKey)
	return agentapi.EnrolRequest{
		Token: token, Hostname: "host", CSR: request, WireGuardKey: api.WireGuardKey(base64.StdEncoding.EncodeToString(wireGuardKey)),
		Hardware: api.Hardware{Arch: api.AMD64, CPU: 2, Memory: 4096},
	}
}

// Enrol sends an enrolment, and returns the machine as a Caller.
func (r *Rig) Enrol(request agentapi.EnrolRequest) (Caller, error) {
	enrolled, err := r.As[agentapi.Enrolled](r.ctx, Caller{}, http.MethodPost, agentapi.PathEnrol, request)
	if err != nil {
		return Caller{}, err
	}
	chain, err := cert.ParseCertsPEM(enrolled.Certificate)
	if err != nil {
		return Caller{}, err
	}
	return Caller{Certificate: chain[0]}, nil
}

func (a *Agents) run(ctx context.Context, spec backend.Spec, token string, address netip.Addr) {
	request := NewEnrolRequest(token)
	request.Hardware = api.Hardware{Arch: spec.Offer.Arch, CPU: spec.Offer.CPU, Memory: spec.Offer.Memory, Addresses: []netip.Addr{address}}
	for pause := BootTime; wake.Sleep(ctx, pause); pause = 2 * time.Second {
		self, err := a.rig.Enrol(request)
		if err == nil {
			(&agent{Agents: a, self: self, offer: spec.Offer}).follow(ctx)
		}
		if err == nil || api.Permanent(err) {
			return
		}
	}
}

type agent struct {
	*Agents
	self       Caller
	offer      api.Offer
	registered bool
	// version is that of the kubelet that runs.
	version string

	reporting sync.Mutex
	report    agentapi.Report
}

func (a *agent) tell(ctx context.Context, edit func(*agentapi.Report)) {
	a.reporting.Lock()
	edit(&a.report)
	report := a.report
	a.reporting.Unlock()
	_, _ = a.rig.As[struct{}](ctx, a.self, http.MethodPost, agentapi.PathReport, report) // sent again with the next Desired
}

func (a *agent) follow(ctx context.Context) {
	var cursor agentapi.Cursor
	stopDrain := func() {}
	defer func() { stopDrain() }()
	for ctx.Err() == nil {
		update, err := a.rig.As[agentapi.Update](ctx, a.self, http.MethodGet, cursor.Path(), nil)
		if cursor = update.Cursor; api.Permanent(err) || err != nil && !wake.Sleep(ctx, 2*time.Second) {
			return
		}
		d := update.Desired
		if d == nil {
			continue
		}
		if !a.registered {
			a.registered = true
			a.register(d)
			a.enrolled.Store(d.Name, a)
		}
		if version := d.Kubelet.Software[agentapi.ComponentKubelet]; version != a.version && !a.NoUpgrades.Load() {
			a.version = version
			a.rig.Cluster.Edit("", string(d.Name), func(node *corev1.Node) { node.Status.NodeInfo.KubeletVersion = "v" + version })
		}
		stopDrain()
		a.tell(ctx, func(r *agentapi.Report) {
			if r.Bootstrapped, r.Drain, r.Quiet = true, nil, d.Suspend; a.OnDesired != nil {
				a.OnDesired(d, r)
			}
		})
		if d.Drain != nil {
			stopDrain = a.drain(ctx, d)
		}
	}
}

func (a *agent) drain(ctx context.Context, d *agentapi.Desired) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	drainer, _ := drain.New(a.rig.Cluster.Config())
	go drainer.Run(ctx, d.Name, d.Drain.Voluntary, func(progress drain.Progress) {
		a.tell(ctx, func(r *agentapi.Report) {
			r.Drain = &agentapi.DrainReport{Started: d.Drain.Started, Progress: progress}
		})
	})
	return cancel
}

func (a *agent) register(d *agentapi.Desired) {
	place := d.OverlayIP.As4()
	a.version = d.Kubelet.Software[agentapi.ComponentKubelet]
	node := &corev1.Node{
		Name: string(d.Name), Labels: maps.Clone(d.Kubelet.Labels),
		Spec: corev1.NodeSpec{
			ProviderID: d.Kubelet.ProviderID, Taints: d.Kubelet.Taints, PodCIDRs: []string{fmt.Sprintf("10.%d.%d.0/24", 128+place[2], place[3])},
		},
		Status: corev1.NodeStatus{
			Allocatable: api.Scheduling{Reserved: &d.Kubelet.Reserved}.Allocatable(&a.offer), Conditions: readiness(true),
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v" + a.version},
		},
	}
	if node.Labels[corev1.LabelHostname] = node.Name; a.EditNode != nil {
		a.EditNode(node)
	}
	a.rig.Cluster.Put(node)
}
