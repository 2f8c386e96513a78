// Package gcp emulates the parts of Compute Engine, the billing catalog and Google's token service that Drover calls.
package gcp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"

	"drover.dev/drover/lab/emulator"
)

// Project is the only project that the emulator holds.
const Project = "lab"

const (
	projectPath = "/compute/v1/projects/" + Project
	// linkRoot begins the links in answers. They name things, and are never followed.
	linkRoot = "https://www.googleapis.com" + projectPath
)

// callsPerMinute is the limit of each group of methods.
const callsPerMinute = 1500

type object = map[string]any

// API serves one project.
type API struct {
	*emulator.Cloud
	emulator.Extras
	// Rates, if set, prices types by family as GCP does. Otherwise each type has entries of its own.
	Rates map[string]Rate

	mux     *http.ServeMux
	buckets emulator.Buckets

	mu         sync.Mutex
	operations map[string]*operation
	instances  map[int64]*instance
	firewalls  map[string]firewall
}

// refusal is an error answer, or the failure of an operation.
type refusal struct {
	status          int
	reason, message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, "invalid", fmt.Sprintf(format, args...)}
}

func notFound(what string) *refusal {
	return &refusal{http.StatusNotFound, "notFound", fmt.Sprintf("the resource '%s' was not found", what)}
}

func exists(what string) *refusal {
	return &refusal{http.StatusConflict, "alreadyExists", fmt.Sprintf("the resource '%s' already exists", what)}
}

func failed(err error) *refusal {
	if err == nil {
		return nil
	}
	return &refusal{http.StatusInternalServerError, "INTERNAL_ERROR", err.Error()}
}

var lost = &refusal{http.StatusServiceUnavailable, "backendError", "the request could not be answered in time"}

type handler func(*http.Request) (object, *refusal)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, problem := h(r)
	w.Header().Set("Content-Type", "application/json")
	if problem != nil {
		w.WriteHeader(problem.status)
		body = object{"error": object{"code": problem.status, "message": problem.message, "errors": []object{{"reason": problem.reason, "message": problem.message}}}}
	}
	_ = json.NewEncoder(w).Encode(body) // the caller has hung up
}

// New returns the API of a cloud.
func New(cloud *emulator.Cloud) *API {
	a := &API{Cloud: cloud, mux: http.NewServeMux(), operations: map[string]*operation{}, instances: map[int64]*instance{}, firewalls: map[string]firewall{}}
	cloud.Metadata = a.metadata
	for pattern, handle := range map[string]handler{
		"GET /regions": a.listRegions, "GET /regions/{region}": a.getRegion, "GET /regions/{region}/subnetworks/{name}": a.getSubnetwork,
		"GET /zones/{zone}/machineTypes": a.listMachineTypes,
		"GET /zones/{zone}/instances":    a.listInstances, "POST /zones/{zone}/instances": a.insertInstance,
		"GET /zones/{zone}/instances/{name}": a.getInstance, "DELETE /zones/{zone}/instances/{name}": a.deleteInstance,
		"POST /zones/{zone}/operations/{name}/wait": a.waitOperation, "POST /global/operations/{name}/wait": a.waitOperation,
		"GET /zones/{zone}/instanceGroups/{name}": a.getGroup, "POST /zones/{zone}/instanceGroups/{name}/{verb}": a.actOnGroup,
		"GET /global/firewalls": a.listFirewalls, "POST /global/firewalls": a.insertFirewall, "DELETE /global/firewalls/{name}": a.deleteFirewall,
		"GET /global/snapshots": a.listSnapshots, "POST /global/snapshots": a.insertSnapshot,
		"GET /global/snapshots/{name}": a.getSnapshot, "DELETE /global/snapshots/{name}": a.deleteSnapshot,
	} {
		a.mux.Handle(strings.Replace(pattern, " ", " "+projectPath, 1), handle)
	}
	a.mux.Handle("GET /compute/v1/projects/{project}/global/images/{name...}", handler(getImage))
	a.mux.Handle("GET /v1/services/6F81-5844-456A/skus", handler(a.listSKUs))
	a.mux.Handle("/", handler(func(r *http.Request) (object, *refusal) { return nil, notFound(r.URL.Path) }))
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/token" {
		issueToken(w, r)
	} else if problem := a.admit(r); problem != nil {
		handler(func(*http.Request) (object, *refusal) { return nil, problem }).ServeHTTP(w, r)
	} else {
		a.mux.ServeHTTP(w, r)
	}
}

func (a *API) admit(r *http.Request) *refusal {
	if r.Header.Get("Authorization") != "Bearer "+accessToken {
		return &refusal{http.StatusUnauthorized, "authError", "the request has invalid credentials"}
	}
	group := "writes"
	if path.Base(r.URL.Path) == "wait" {
		group = "operations"
	} else if r.Method == http.MethodGet {
		group = "reads"
	}
	switch {
	case a.Call(a.buckets.Allow(group, callsPerMinute, callsPerMinute/60)):
		return &refusal{http.StatusForbidden, "rateLimitExceeded", "the limit of queries per minute is exceeded"}
	case a.Faults().Outage:
		return lost
	}
	return nil
}

func decode[T any](r *http.Request) (body T, problem *refusal) {
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		problem = invalid("%v", err)
	}
	return body, problem
}

// page answers with one page of a list. GCP may return fewer than were asked for, and callers have to follow the token.
func page(r *http.Request, items []object) (object, *refusal) {
	items, next := emulator.Page(items, r.URL.Query().Get("pageToken"), r.URL.Query().Get("maxResults"), 100)
	body := object{}
	if len(items) > 0 {
		body["items"] = items
	}
	if next != "" {
		body["nextPageToken"] = next
	}
	return body, nil
}

var (
	labelFilter = regexp.MustCompile(`^labels\.([a-z0-9_-]+) = "([^"]*)"$`)
	labelKey    = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}$`)
	labelValue  = regexp.MustCompile(`^[a-z0-9_-]{0,63}$`)
	validName   = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

// selected understands a filter on one label, and takes any other to match nothing.
func selected(r *http.Request, labels map[string]string) bool {
	filter := r.URL.Query().Get("filter")
	parts := labelFilter.FindStringSubmatch(filter)
	return filter == "" || parts != nil && labels[parts[1]] == parts[2]
}

func checkNaming(name string, labels map[string]string) *refusal {
	if !validName.MatchString(name) {
		return invalid("invalid value for field 'resource.name': '%s'", name)
	}
	for key, value := range labels {
		if !labelKey.MatchString(key) || !labelValue.MatchString(value) {
			return invalid("the label '%s: %s' violates the format constraints", key, value)
		}
	}
	return nil
}
