package contract

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/orphans"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/clouds"
	"drover.dev/drover/pkg/api"
)

// twoTypes are, in each cloud, the cheapest amd64 type and the next one up. The first has 2 vCPUs.
var twoTypes = map[api.Provider][]api.InstanceType{
	api.Hetzner: {"cx23", "cx33"}, api.AWS: {"c6i.large", "c6i.xlarge"}, api.GCP: {"e2-standard-2", "e2-standard-4"},
}

// world is a whole coordinator with an account in each cloud.
type world struct {
	*rig.Rig
	clouds map[api.Provider]*wire
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	w := &world{clouds: map[api.Provider]*wire{}}
	rig.Run(t, func(*rig.Rig) {
		for _, c := range w.clouds {
			w.MustCall[api.Account](http.MethodPut, "/v1/accounts/"+string(c.Provider), c.request())
		}
		test(w)
	}, func(r *rig.Rig) {
		w.Rig = r
		for _, provider := range clouds.Providers {
			w.clouds[provider] = openWire(r.T, provider, r.Agents)
		}
		r.EditEdges = func(edges *app.Edges) {
			edges.NewDriver = func(provider api.Provider, cfg cloud.Config) (cloud.Driver, error) {
				cfg.Transport = backend.InProcess{Handler: w.clouds[provider]}
				return drivers.New(provider, cfg)
			}
		}
	})
}

func (w *world) applyFleet(c *wire, edits ...func(*api.FleetSpec)) {
	w.Helper()
	fleet := rig.NewFleet(edits...)
	fleet.Metadata.Name, fleet.Spec.Account, fleet.Spec.Regions = api.FleetName(c.Provider), api.AccountName(c.Provider), c.Regions()[:1]
	w.MustCall[api.Fleet](http.MethodPut, "/v1/fleets/"+string(c.Provider), fleet)
}

func (w *world) setRate(dollar float64) {
	w.Helper()
	w.MustCall[api.Settings](http.MethodPut, "/v1/settings", api.Settings{
		APIVersion: api.Version, Kind: api.KindSettings,
		Spec: api.SettingsSpec{Currency: api.EUR, ExchangeRates: map[api.Currency]float64{api.USD: dollar}},
	})
}

// inEach gives a test a Fleet in one cloud, with so many of twoTypes.
func inEach(t *testing.T, types int, test func(*world, *wire), edits ...func(*api.FleetSpec)) {
	t.Helper()
	for _, provider := range clouds.Providers {
		t.Run(string(provider), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.setRate(1)
				w.applyFleet(w.clouds[provider], append(edits, func(s *api.FleetSpec) { s.InstanceTypes = twoTypes[provider][:types] })...)
				test(w, w.clouds[provider])
			})
		})
	}
}

func TestASoldOutOfferGivesWayAtOnceAndIsTriedAgainLater(t *testing.T) {
	inEach(t, 2, func(w *world, c *wire) {
		cheapest, next := twoTypes[c.Provider][0], twoTypes[c.Provider][1]
		bought := func(name string) api.InstanceType {
			before := len(c.Servers())
			w.Deploy(name, 1, "1700m")
			w.Until(2*time.Second, "a server", func() bool { return len(c.Servers()) > before })
			return c.Servers()[before].Type
		}
		c.Inject(func(f *emulator.Faults) { f.SoldOut = []api.InstanceType{cheapest} })
		if got := bought("a"); got != next {
			w.Errorf("bought %s, want %s", got, next)
		}
		c.Inject(func(f *emulator.Faults) { f.SoldOut = nil })
		w.Deploy("filler", 1, "2")
		w.AwaitRunning(2)
		if got := bought("b"); got != next {
			w.Errorf("bought %s while it should be resting", got)
		}
		w.Scale("filler", 2)
		w.Pass(market.Rest + time.Minute)
		if got := bought("c"); got != cheapest {
			w.Errorf("bought %s after the rest, want %s again", got, cheapest)
		}
	})
}

func TestFallingBackToAnotherZoneAfterALostReplyLaunchesOnce(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		c.Inject(func(f *emulator.Faults) { f.LostReplies, f.ListLag = 1, 30*time.Second })
		w.Deploy("web", 1, "1")
		w.Until(time.Second, "the create call", func() bool { return len(c.Servers()) == 1 })
		// The repeat finds the zone sold out, which says nothing of the first call.
		zone := c.Servers()[0].Zone
		c.Inject(func(f *emulator.Faults) { f.SoldOutZones = []api.Zone{zone} })
		w.AwaitRunning(1)
		if w.Pass(3 * time.Minute); c.Stats().Created != 1 || len(w.Machines()) != 1 || w.Machines()[0].Server.ID == "" {
			w.Errorf("%d servers were made, want one:\n%s", c.Stats().Created, w.Summary())
		}
	})
}

func TestFiftyLaunchesStayFarUnderTheCallQuotaAndSurviveThrottling(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		c.Inject(func(f *emulator.Faults) { f.CreateTime = 20 * time.Second })
		time.AfterFunc(2*time.Second, func() { c.Inject(func(f *emulator.Faults) { f.Throttled = 8 }) })
		w.Deploy("web", 50, "1500m")
		w.AwaitRunning(50)
		w.Pass(10 * time.Minute)
		// A sixth of an hour, against a quota of 3,600 an hour.
		if stats := c.Stats(); stats.Calls > 300 || stats.Throttled > 0 || stats.Created != 50 || c.Faults().Throttled > 0 {
			w.Errorf("got %+v, want 50 servers from at most 300 calls", stats)
		}
		if slices.ContainsFunc(w.Machines(), func(m *api.Machine) bool { return m.Phase != api.Ready || m.Server.ID == "" }) {
			w.Errorf("a machine was lost:\n%s", w.Summary())
		}
	}, func(s *api.FleetSpec) { s.Limits.Machines = new(50) })
}

func TestASlowDeleteThatFailsStillCountsAndIsRetried(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		w.Deploy("web", 1, "1")
		w.AwaitRunning(1)
		m := w.Machines()[0]
		c.Inject(func(f *emulator.Faults) { f.DeleteTime, f.FailedDeletes = 90*time.Second, 1 })
		w.MustCall[api.Machine](http.MethodDelete, "/v1/machines/"+string(m.Name), nil)
		if w.Pass(2 * time.Minute); len(w.Machines(api.Deleting)) != 1 || w.Status().HourlyCost != m.HourlyCost || c.Faults().FailedDeletes > 0 {
			w.Fatalf("after the failed delete, want the machine kept and paid for:\n%s", w.Summary())
		}
		w.Until(5*time.Minute, "the second delete", func() bool { return len(w.Machines(api.Deleted)) == 1 })
		if w.AwaitRunning(1); c.Stats().Peak != 1 {
			w.Errorf("the cloud held %d servers at once, over the limit of 1", c.Stats().Peak)
		}
	}, func(s *api.FleetSpec) { s.Limits.Machines = new(1) })
}

// replay sends the first create call again, as a leader would that has woken up.
func (w *world) replay(c *wire) {
	w.Helper()
	calls := c.calls()
	first := calls[slices.IndexFunc(calls, exchange.isLaunch)]
	request, err := http.NewRequestWithContext(w.Context(), first.Method, first.URL.String(), bytes.NewReader(first.sent))
	w.Must(err)
	request.Header = first.Header
	response, err := backend.InProcess{Handler: c}.RoundTrip(request)
	w.Must(err)
	w.Must(response.Body.Close())
}

func TestALostReplyACrashAndALateRetryEndWithOneMachine(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		c.Inject(func(f *emulator.Faults) { f.LostReplies, f.ListLag = 1, 30*time.Second })
		w.Deploy("web", 1, "1")
		w.Until(time.Second, "the create call", func() bool { return len(c.Servers()) == 1 })
		w.Crash()
		w.Start()
		w.replay(c)
		w.AwaitRunning(1)
		w.Pass(2 * time.Minute)
		w.replay(c)
		machines := records.Machines.All(w.Store.State())
		if len(machines) != 1 || c.Stats().Created != 1 || machines[0].Server.PublicIP != c.Servers()[0].Addresses.Public {
			w.Errorf("%d servers were made, want one record of one:\n%s", c.Stats().Created, w.Summary())
		}
	})
}

func TestOnlyATrueOrphanIsSweptAndNothingWhileBlind(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		w.Deploy("web", 10, "1500m")
		w.AwaitRunning(10)
		for name, cluster := range map[api.MachineName]api.ClusterID{"orphan": rig.ClusterID, "foreign": "another"} {
			driver, err := drivers.New(c.Provider, c.config(cluster))
			w.Must(err)
			_, err = driver.Create(w.Context(), cloud.Launch{Machine: &api.Machine{Name: name, ID: api.MachineID(name), Fleet: "lost", Offer: w.Machines()[0].Offer}})
			w.Must(err)
		}
		holds := func(name string) bool {
			return slices.ContainsFunc(c.Servers(), func(s emulator.Server) bool { return s.Name == name })
		}
		if w.Pass(orphans.Grace - time.Minute); !holds("orphan") {
			w.Fatal("the orphan went before its grace period ended")
		}
		w.Until(5*time.Minute, "the orphan to go", func() bool { return !holds("orphan") })
		w.Crash()
		w.Must(w.Store.Update(w.Context(), func(tx *store.Tx) error {
			for _, m := range w.Machines() {
				records.Machines.Delete(tx, m.Name)
			}
			return nil
		}))
		w.Start()
		if w.Pass(2 * orphans.Grace); len(c.Servers()) != 11 || !holds("foreign") {
			w.Errorf("%d servers are left, want our ten and the other cluster's one", len(c.Servers()))
		}
	}, func(s *api.FleetSpec) { s.Limits.Machines = new(10) })
}

func TestPricesAreKeptThroughAnOutage(t *testing.T) {
	inEach(t, 2, func(w *world, c *wire) {
		fleet := records.Fleets.All(w.Store.State())[0]
		offers := func() []api.Offer { return w.App().Market.Offers(w.Store.State(), fleet, time.Now()) }
		before := offers()
		c.Inject(func(f *emulator.Faults) { f.Outage = true })
		if w.Pass(45 * time.Minute); len(before) == 0 || !slices.Equal(offers(), before) || w.App().Market.Trouble(fleet) == nil {
			w.Errorf("had %v, now %v, with the trouble %v", before, offers(), w.App().Market.Trouble(fleet))
		}
		c.Inject(func(f *emulator.Faults) { f.Outage = false })
		w.Until(2*time.Minute, "fresh prices", func() bool { return w.App().Market.Trouble(fleet) == nil })
	})
}

func TestTheCheapestCloudWinsAndDeletingTheFleetsLeavesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		// At this rate GCP is the cheapest, then AWS, then Hetzner.
		w.setRate(0.1)
		for _, c := range w.clouds {
			w.applyFleet(c, func(s *api.FleetSpec) {
				s.InstanceTypes, s.Limits.Machines = twoTypes[c.Provider][:1], new(1)
				s.Template.SSHKeys, s.Ingress = []api.SSHKey{newPublicKey(w.T)}, api.Ingress{Ports: []api.Port{{Port: 443}}, LoadBalancers: []string{emulator.Given}}
			})
		}
		for i, provider := range []api.Provider{api.GCP, api.AWS, api.Hetzner} {
			w.Deploy(string(provider), 1, "1500m")
			w.AwaitRunning(i + 1)
			w.Until(time.Minute, "a machine at "+string(provider), func() bool { return len(w.clouds[provider].Targets()) == 1 })
		}
		for provider, c := range w.clouds {
			w.MustCall[api.Fleet](http.MethodDelete, "/v1/fleets/"+string(provider), nil)
			w.Until(10*time.Minute, "nothing left at "+string(provider), func() bool { return len(c.Servers())+len(c.Leftovers()) == 0 })
		}
	})
}

func TestCredentialsAreCheckedAndNeverShown(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		good, bad := c.request(), c.request()
		bad.Credentials = api.Credentials{Token: "wrong-secret", AccessKeyID: "WRONG", SecretAccessKey: "wrong-secret", ServiceAccountKey: `{"private_key": "wrong-secret"`}
		_, err := w.Call[api.Account](http.MethodPut, "/v1/accounts/second", bad)
		if !api.Permanent(err) || strings.Contains(err.Error(), "wrong-secret") {
			w.Errorf("wrong credentials gave %v", err)
		}
		answer := w.MustCall[json.RawMessage](http.MethodPut, "/v1/accounts/second", good)
		for _, shown := range []json.RawMessage{answer, w.MustCall[json.RawMessage](http.MethodGet, "/v1/accounts", nil)} {
			if !bytes.Contains(shown, []byte("second")) || bytes.Contains(shown, []byte("lab-")) || bytes.Contains(shown, []byte("PRIVATE")) {
				w.Errorf("the API shows %s", shown)
			}
		}
	})
}

func TestCredentialsForAnotherProjectCannotReplaceThoseInUse(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		w.Deploy("web", 1, "1")
		w.AwaitRunning(1)
		path := "/v1/accounts/" + string(c.Provider)
		w.MustCall[api.Account](http.MethodPut, path, c.request())
		w.Pass(2 * time.Minute)
		w.clouds[c.Provider] = openWire(w.T, c.Provider, &backend.Inert{})
		if _, err := w.Call[api.Account](http.MethodPut, path, c.request()); !api.Permanent(err) || !strings.Contains(err.Error(), "none of the machines") {
			w.Errorf("an empty project gave %v", err)
		}
	})
}
