package contract

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/clouds"
	"drover.dev/drover/pkg/api"
)

// exchange is one call that a driver made, and its answer.
type exchange struct {
	*http.Request
	sent, reply []byte
	status      int
}

func (e exchange) isLaunch() bool {
	return bytes.Contains(e.sent, []byte("Action=RunInstances")) || e.Method == http.MethodPost && slices.Contains([]string{"servers", "instances"}, path.Base(e.URL.Path))
}

// wire is an emulator that remembers its calls.
type wire struct {
	*clouds.Emulated

	mu        sync.Mutex
	exchanges []exchange
}

func (w *wire) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	e := exchange{Request: r}
	e.sent, _ = io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(e.sent))
	w.Emulated.ServeHTTP(reply, r)
	recorder := reply.(*httptest.ResponseRecorder)
	e.reply, e.status = bytes.Clone(recorder.Body.Bytes()), recorder.Code
	w.mu.Lock()
	defer w.mu.Unlock()
	w.exchanges = append(w.exchanges, e)
}

func (w *wire) calls() []exchange {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.exchanges)
}

func openWire(t *testing.T, provider api.Provider, machines backend.Backend, offers ...api.Offer) *wire {
	t.Helper()
	opened, err := clouds.Open(provider, machines, offers)
	if err != nil {
		t.Fatal(err)
	}
	return &wire{Emulated: opened}
}

// request names addresses that lead nowhere: every call is handed to the emulator in process.
func (w *wire) request() api.AccountRequest {
	return w.Account("https://cloud.invalid", "http://metadata.invalid")
}

func (w *wire) config(cluster api.ClusterID) cloud.Config {
	r := w.request()
	return cloud.Config{Cluster: cluster, WireGuardPort: wireGuard, Endpoint: r.Endpoint, Credentials: r.Credentials, Transport: backend.InProcess{Handler: w}}
}

// emulated is an account whose cloud can be looked into, and made to fail.
type emulated struct {
	*account
	cloud *wire
}

func (e *emulated) inject(faults emulator.Faults) {
	e.cloud.Inject(func(f *emulator.Faults) { *f = faults })
}

// on runs a test on a virtual clock, and then requires that the driver can remove all that it made.
func on(t *testing.T, provider api.Provider, test func(*emulated), offers ...api.Offer) {
	t.Helper()
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	synctest.Test(t, func(t *testing.T) {
		// Time stops when the test returns, and what sleeps has to wake up in order to end.
		defer time.Sleep(time.Hour)
		w := openWire(t, provider, &backend.Inert{}, offers...)
		e := &emulated{cloud: w, account: newAccount(t.Context(), t, w.Regions()[0], "ours", func(id api.ClusterID) cloud.Driver {
			driver, err := drivers.New(provider, w.config(id))
			if err != nil {
				t.Fatal(err)
			}
			return driver
		})}
		defer w.judge(t)
		test(e)
		e.inject(emulator.Faults{})
		if e.cleanUp(); len(w.Servers())+len(w.Snapshots())+len(w.Leftovers()) > 0 {
			t.Errorf("left behind: %v %v %v", w.Servers(), w.Snapshots(), w.Leftovers())
		}
	})
}

func onEach(t *testing.T, test func(*emulated)) {
	t.Helper()
	for _, provider := range clouds.Providers {
		t.Run(string(provider), func(t *testing.T) { on(t, provider, test) })
	}
}

func TestPromises(t *testing.T) {
	for _, promise := range promises {
		t.Run(promise.name, func(t *testing.T) {
			onEach(t, func(e *emulated) {
				e.inject(emulator.Faults{CreateTime: 10 * time.Second, DeleteTime: 20 * time.Second, SnapshotTime: 3 * time.Minute, ListLag: 5 * time.Second})
				promise.check(e.account)
			})
		})
	}
}
