// Package rig runs a whole coordinator inside a test, on a virtual clock: the real store, decisions, HTTP API and
// Hetzner driver, against the emulator, a Kubernetes in memory and stand-in agents. Only tests import it.
package rig

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/cloud"
	driver "drover.dev/drover/coordinator/internal/cloud/hetzner"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/setup"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/hetzner"
	"drover.dev/drover/lab/fakekube"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

// ClusterID tags the rig's servers.
const ClusterID api.ClusterID = "rig"

// Account is the rig's Hetzner account.
const Account api.AccountName = "hetzner"

// Rig is a coordinator and the world around it. The store outlives a Crash, as its disk would.
type Rig struct {
	*testing.T
	Store   *store.Store
	Key     *seal.Key
	Cloud   *hetzner.API
	Cluster *fakekube.Cluster
	Agents  *Agents
	// Token is the administrator's.
	Token string
	// EditEdges, if set, changes what the next Start gives the coordinator, such as its drivers.
	EditEdges func(*app.Edges)

	ctx context.Context
	// group is nil unless ThreeMembers was asked for.
	group          *group
	running        atomic.Pointer[process]
	afterCloudCall atomic.Pointer[func()]
}

// process is one run of the coordinator, from Start to Crash.
type process struct {
	app *app.App
	// ctx ends the requests in flight with the process.
	ctx        context.Context
	kill, wait func()
}

var quiet = sync.OnceFunc(func() {
	if os.Getenv("RIG_LOG") == "" {
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
	klog.SetSlogLogger(slog.Default())
	// The second handler paces errors by the real clock, and would sleep for decades of the virtual one.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
})

// Run gives test a running coordinator that has an account and no Fleet. RIG_LOG=1 shows its log. before may change
// the rig, such as its cloud's offers, ahead of the first Start.
func Run(t *testing.T, test func(r *Rig), before ...func(r *Rig)) {
	t.Helper()
	quiet()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		r := &Rig{T: t, ctx: ctx, Cluster: fakekube.New()}
		r.Agents = newAgents(r)
		r.Cloud = hetzner.New(&emulator.Cloud{Backend: r.Agents, Offers: hetzner.DefaultOffers()})
		var err error
		r.Store, err = store.OpenInMemory()
		r.Must(err)
		r.seed()
		defer func() {
			r.Crash()
			cancel()
			r.group.close(r)
			r.Must(r.Store.Close())
			// Time stops when the test returns, and what sleeps has to wake up in order to end.
			time.Sleep(time.Hour)
		}()
		for _, edit := range before {
			edit(r)
		}
		go r.Cluster.Run(ctx)
		r.Start()
		r.MustCall[api.Account](http.MethodPut, "/v1/accounts/"+string(Account), api.AccountRequest{
			Provider: api.Hetzner, Endpoint: "https://hetzner.invalid/v1", Credentials: api.Credentials{Token: hetzner.Token},
		})
		test(r)
	})
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *Rig) seed() {
	var err error
	r.Key, err = seal.NewKey(seal.Generate())
	r.Must(err)
	software := artifacts.DefaultVersions()
	software[agentapi.ComponentKubelet] = fakekube.Version
	r.Token, err = setup.Seed(r.ctx, r.Store, r.Key, &records.Cluster{
		ID: ClusterID, Servers: []string{"https://coordinator.invalid:7443"}, APIServer: "https://kubernetes.invalid", Software: software,
		Network: api.Network{
			Overlay: netip.MustParsePrefix("10.208.0.0/16"), Pods: netip.MustParsePrefix("10.128.0.0/11"), Services: netip.MustParsePrefix("10.96.0.0/12"),
			NodeBits: 24, DNS: netip.MustParseAddr("10.96.0.10"), Domain: "cluster.local", WireGuardPort: 51830,
		},
	})
	r.Must(err)
}

// Reach returns a transport to a cloud, each of whose calls is a step for CrashAfter.
func (r *Rig) Reach(cloud http.Handler) http.RoundTripper {
	return backend.InProcess{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		cloud.ServeHTTP(w, request)
		if after := r.afterCloudCall.Load(); after != nil {
			(*after)()
		}
	})}
}

// Start runs a new coordinator on the store, with nothing in memory.
func (r *Rig) Start() {
	r.Helper()
	if r.group != nil {
		r.group.start(r)
	} else {
		r.running.Store(r.launch(r.Store))
	}
	r.Pass(time.Second)
}

func (r *Rig) launch(s *store.Store) *process {
	r.Helper()
	client, err := kubernetes.NewForConfig(r.Cluster.Config())
	r.Must(err)
	drainer, err := drain.New(r.Cluster.Config())
	r.Must(err)
	edges := app.Edges{
		Store: s, Key: r.Key, Kube: client, Drainer: drainer,
		// No request is sent for a scheme that does not exist.
		Artifacts: &artifacts.Cache{Dir: r.TempDir(), Mirror: "none://mirror"},
		NewDriver: func(_ api.Provider, cfg cloud.Config) (cloud.Driver, error) {
			cfg.Transport = r.Reach(r.Cloud)
			return driver.New(cfg)
		},
	}
	if r.EditEdges != nil {
		r.EditEdges(&edges)
	}
	coordinator, err := app.New(edges)
	r.Must(err)
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { coordinator.Run(ctx) })
	return &process{app: coordinator, ctx: ctx, kill: cancel, wait: running.Wait}
}

// App returns the coordinator that is running.
func (r *Rig) App() *app.App { return r.running.Load().app }

// Pass lets time go by.
func (r *Rig) Pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
	r.group.follow(r)
}

// Until lets time go by until done, and fails the test if that takes longer than within.
func (r *Rig) Until(within time.Duration, what string, done func() bool) {
	r.Helper()
	start := time.Now()
	for !done() {
		if time.Since(start) > within {
			r.Fatalf("after %s, still waiting for %s\n%s", within, what, r.Summary())
		}
		r.Pass(min(max(time.Since(start)/20, 10*time.Millisecond), time.Second))
	}
}
