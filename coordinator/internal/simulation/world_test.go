package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator/clouds"
	"drover.dev/drover/pkg/api"
)

// plant is a fault that is put into the coordinator's side, to show that the checks can fail.
type plant struct {
	driver func(cloud.Driver) cloud.Driver
	// fleet changes the Fleet that the coordinator gets, and not the one that it is held to.
	fleet func(*api.FleetSpec)
}

// world is one run.
type world struct {
	*rig.Rig
	plant
	// random is for the course of events. The network has its own, because its calls come in no fixed order.
	random        *rand.Rand
	cloud         *clouds.Emulated
	three         bool
	limit, budget int
	// later holds what is to be done at some time, such as ending an outage.
	later     []deferred
	restartAt time.Time
	broken    bool

	mu      sync.Mutex
	network *rand.Rand
	// flaky is the share of cloud calls that arrive late, and the share whose reply is lost.
	flaky float64
	// doomed holds the machines that an operator has ordered away, or that have been broken.
	doomed     map[string]bool
	violations map[violation]string
	story      []string
}

type deferred struct {
	at time.Time
	do func()
}

var workloads = map[string]string{"web": "1200m", "api": "600m", "cron": "250m"}

// simulate runs one seed, and returns what went wrong and the story of it.
func simulate(t *testing.T, seed uint64, planted plant) *world {
	t.Helper()
	w := &world{
		plant: planted, random: rand.New(rand.NewPCG(seed, 1)), network: rand.New(rand.NewPCG(seed, 2)), //nolint:gosec // no secret
		doomed: map[string]bool{}, violations: map[violation]string{},
	}
	w.three, w.limit, w.budget = seed/3%3 == 2, 4+w.random.IntN(4), 1+w.random.IntN(2)
	rig.Run(t, func(*rig.Rig) {
		w.setUp()
		for range 30 {
			w.happen()
			w.pass(time.Duration(w.random.ExpFloat64() * float64(30*time.Second)))
		}
		w.windUp()
	}, func(r *rig.Rig) {
		if w.Rig = r; w.three {
			rig.ThreeMembers(r)
		}
		var err error
		w.cloud, err = clouds.Open(clouds.Providers[seed%3], watched{r.Agents, w}, nil)
		r.Must(err)
		r.EditEdges = func(e *app.Edges) { e.NewDriver = w.newDriver }
	})
	return w
}

func (w *world) newDriver(provider api.Provider, cfg cloud.Config) (cloud.Driver, error) {
	// The rig's own account has no Fleet here.
	if cfg.Transport = w.Reach(w.Cloud); provider == w.cloud.Provider {
		cfg.Transport = unreliable{w, w.Reach(http.HandlerFunc(w.serveCloud))}
	}
	driver, err := drivers.New(provider, cfg)
	if err == nil && w.driver != nil {
		driver = w.driver(driver)
	}
	return driver, err
}

func (w *world) chance() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.network.Float64() < w.flaky
}

// serveCloud carries out a call that has been sent, even if its sender has died since.
func (w *world) serveCloud(reply http.ResponseWriter, r *http.Request) {
	// oauth2 holds a mutex while it fetches a token, and a virtual clock cannot run on past a wait for a mutex.
	if w.chance() && !strings.HasSuffix(r.URL.Path, "/token") {
		time.Sleep(8 * time.Second)
	}
	w.cloud.ServeHTTP(reply, r)
	w.checkCloud()
}

type unreliable struct {
	*world
	next http.RoundTripper
}

func (u unreliable) RoundTrip(r *http.Request) (*http.Response, error) {
	sent := r.Clone(r.Context())
	sent.Body = cmp.Or(sent.Body, io.ReadCloser(http.NoBody))
	response, err := u.next.RoundTrip(sent)
	if err == nil && u.chance() {
		return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
	}
	return response, err
}

func (w *world) tell(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.story = append(w.story, fmt.Sprintf("%s  %s", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...)))
}

func (w *world) fleet(edits ...func(*api.FleetSpec)) api.Fleet {
	return rig.NewFleet(slices.Concat([]func(*api.FleetSpec){rig.QuickScaleDown, func(spec *api.FleetSpec) {
		spec.Account, spec.Regions = api.AccountName(w.cloud.Provider), w.cloud.Regions()[:1]
		spec.Limits.Machines, spec.Disruption.Budget = &w.limit, api.Budget(fmt.Sprint(w.budget))
		// Small types, so that the limit is reached.
		for _, offer := range w.cloud.Offers {
			if offer.CPU >= 2 && offer.CPU <= 4 && offer.Arch == api.AMD64 && !offer.Burstable && !slices.Contains(spec.InstanceTypes, offer.InstanceType) {
				spec.InstanceTypes = append(spec.InstanceTypes, offer.InstanceType)
			}
		}
		if w.plant.fleet != nil {
			w.plant.fleet(spec)
		}
	}}, edits)...)
}

func (w *world) setUp() {
	w.tell("%s, three members: %t, limit %d, budget %d", w.cloud.Provider, w.three, w.limit, w.budget)
	account := w.cloud.Account("https://cloud.invalid", "http://metadata.invalid")
	w.MustCall[api.Account](http.MethodPut, "/v1/accounts/"+string(account.Name), account)
	w.MustCall[api.Fleet](http.MethodPut, "/v1/fleets/"+string(rig.FleetName), w.fleet())
	for name, cpu := range workloads {
		w.Deploy(name, 2, cpu)
	}
	w.Cluster.Put(&policyv1.PodDisruptionBudget{
		Namespace: metav1.NamespaceDefault, Name: "api",
		Spec: policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "api"}}},
	})
}

func (w *world) after(d time.Duration, do func()) {
	w.later = append(w.later, deferred{time.Now().Add(d), do})
}

// pass lets time go by, restarts what has crashed and keeps watch.
func (w *world) pass(d time.Duration) {
	const tick = 2 * time.Second
	for end := time.Now().Add(d); time.Now().Before(end); {
		w.Pass(min(tick, time.Until(end)))
		w.checkBudget()
		w.later = slices.DeleteFunc(w.later, func(d deferred) bool {
			due := !time.Now().Before(d.at)
			if due {
				d.do()
			}
			return due
		})
		switch {
		case !w.AnyDown():
		case w.restartAt.IsZero():
			w.tell("the coordinator is down")
			w.restartAt = time.Now().Add(w.outage(40 * time.Second))
		case time.Now().After(w.restartAt):
			w.tell("the coordinator starts")
			w.restartAt = time.Time{}
			w.Start()
		}
	}
}

func (w *world) outage(longest time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Duration(w.network.Int64N(int64(longest)))
}
