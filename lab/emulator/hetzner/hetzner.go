// Package hetzner emulates the part of the Hetzner Cloud API that Drover calls.
package hetzner

import (
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/time/rate"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// Token is the only API token that the emulator accepts.
const Token = "lab-hetzner-token" //nolint:gosec // opens nothing but the emulator

const callsPerHour = 3600

// API serves one project under /v1.
type API struct {
	*emulator.Cloud
	// AddressPrice is what a primary IPv4 address costs an hour. It is part of each offer's price.
	AddressPrice api.Money

	mux    *http.ServeMux
	budget *rate.Limiter

	mu        sync.Mutex
	actions   map[int64]schema.Action
	firewalls map[int64]schema.Firewall
	// attached maps a server to its firewalls.
	attached map[int64][]int64
	deleting map[int64]bool
	// networked holds the servers that are in the private network.
	networked map[int64]bool
	keys      []schema.SSHKey
}

// New returns the API of a cloud.
func New(cloud *emulator.Cloud) *API {
	a := &API{
		Cloud: cloud, mux: http.NewServeMux(), budget: rate.NewLimiter(callsPerHour/3600, callsPerHour),
		actions: map[int64]schema.Action{}, firewalls: map[int64]schema.Firewall{1: givenFirewall()}, attached: map[int64][]int64{}, deleting: map[int64]bool{},
		networked: map[int64]bool{}, keys: []schema.SSHKey{{ID: 1, Name: emulator.Given, Labels: map[string]string{}}},
	}
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /v1/locations": a.listLocations, "GET /v1/server_types": a.listServerTypes, "GET /v1/pricing": a.getPricing,
		"GET /v1/images": a.listImages, "GET /v1/ssh_keys": a.listSSHKeys, "GET /v1/actions": a.listActions,
		"GET /v1/servers": a.listServers, "POST /v1/servers": a.createServer, "DELETE /v1/servers/{id}": a.deleteServer,
		"GET /v1/firewalls": a.listFirewalls, "POST /v1/firewalls": a.createFirewall, "DELETE /v1/firewalls/{id}": a.deleteFirewall,
		"POST /v1/firewalls/{id}/actions/set_rules": a.setRules, "GET /v1/networks": a.listNetworks,
		"POST /v1/ssh_keys": a.createSSHKey, "DELETE /v1/ssh_keys/{id}": a.deleteSSHKey,
		"POST /v1/servers/{id}/actions/create_image": a.createImage, "GET /v1/images/{id}": a.getImage, "DELETE /v1/images/{id}": a.deleteImage,
		"GET /v1/load_balancers": a.listBalancers, "POST /v1/load_balancers/{id}/actions/{verb}": a.changeTarget,
		"/": func(w http.ResponseWriter, _ *http.Request) { notFound(w) },
	} {
		a.mux.HandleFunc(pattern, handle)
	}
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		refuse(w, http.StatusUnauthorized, hcloud.ErrorCodeUnauthorized, "unable to authenticate")
		return
	}
	throttled := a.Call(a.budget.Allow())
	left := int(a.budget.Tokens())
	w.Header().Set("RateLimit-Limit", strconv.Itoa(callsPerHour))
	w.Header().Set("RateLimit-Remaining", strconv.Itoa(left))
	w.Header().Set("RateLimit-Reset", strconv.FormatInt(time.Now().Unix()+int64(callsPerHour-left), 10))
	if throttled {
		refuse(w, http.StatusTooManyRequests, hcloud.ErrorCodeRateLimitExceeded, "limit of requests per hour reached")
		return
	}
	if a.Faults().Outage {
		refuse(w, http.StatusServiceUnavailable, hcloud.ErrorCodeServiceError, "the service is unavailable")
		return
	}
	a.mux.ServeHTTP(w, r)
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(onTheWire(body)) // the caller has hung up
}

func refuse(w http.ResponseWriter, status int, code hcloud.ErrorCode, message string) {
	reply(w, status, map[string]map[string]string{"error": {"code": string(code), "message": message}})
}

func notFound(w http.ResponseWriter) {
	refuse(w, http.StatusNotFound, hcloud.ErrorCodeNotFound, "not found")
}

func invalid(w http.ResponseWriter, message string) {
	refuse(w, http.StatusUnprocessableEntity, hcloud.ErrorCodeInvalidInput, message)
}

// decode reads a request's body, or refuses it.
func decode[T any](w http.ResponseWriter, r *http.Request) (body T, ok bool) {
	err := json.NewDecoder(r.Body).Decode(&body)
	if err != nil {
		refuse(w, http.StatusBadRequest, hcloud.ErrorCodeJSONError, err.Error())
	}
	return body, err == nil
}

func lost(w http.ResponseWriter) {
	refuse(w, http.StatusGatewayTimeout, hcloud.ErrorCodeTimeout, "the request could not be answered in time")
}

func pathID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // nothing has the ID 0
	return id
}

// page answers with one page of a list.
func page[T any](w http.ResponseWriter, r *http.Request, key string, items []T) {
	number, _ := strconv.Atoi(r.URL.Query().Get("page"))
	size, _ := strconv.Atoi(r.URL.Query().Get("per_page"))
	if number, size = max(number, 1), min(size, 50); size <= 0 {
		size = 25
	}
	pagination := schema.MetaPagination{Page: number, PerPage: size, TotalEntries: len(items), LastPage: max((len(items)+size-1)/size, 1)}
	if number < pagination.LastPage {
		pagination.NextPage = number + 1
	}
	shown := append([]T{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)
	reply(w, http.StatusOK, map[string]any{key: shown, "meta": schema.Meta{Pagination: &pagination}})
}

// begin starts an action, which ends with finish's outcome after a delay.
func (a *API) begin(command string, delay time.Duration, finish func() error) schema.Action {
	action := schema.Action{ID: a.NextID(), Command: command, Status: string(hcloud.ActionStatusRunning), Started: time.Now()}
	a.mu.Lock()
	a.actions[action.ID] = action
	a.mu.Unlock()
	time.AfterFunc(delay, func() {
		ended := action
		ended.Status, ended.Progress = string(hcloud.ActionStatusSuccess), 100
		if err := finish(); err != nil {
			ended.Status, ended.Error = string(hcloud.ActionStatusError), &schema.ActionError{Code: "action_failed", Message: err.Error()}
		}
		ended.Finished = new(time.Now())
		a.mu.Lock()
		defer a.mu.Unlock()
		a.actions[action.ID] = ended
	})
	return action
}

func (a *API) listActions(w http.ResponseWriter, r *http.Request) {
	ids := r.URL.Query()["id"]
	if len(ids) == 0 {
		invalid(w, "id is required")
		return
	}
	a.mu.Lock()
	var actions []schema.Action
	for _, text := range ids {
		if id, _ := strconv.ParseInt(text, 10, 64); a.actions[id].ID != 0 {
			actions = append(actions, a.actions[id])
		}
	}
	a.mu.Unlock()
	reply(w, http.StatusOK, schema.ActionListResponse{Actions: actions})
}
