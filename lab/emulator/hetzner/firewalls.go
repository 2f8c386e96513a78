package hetzner

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"drover.dev/drover/lab/backend"
)

// Firewalls returns the project's firewalls.
func (a *API) Firewalls() (firewalls []schema.Firewall) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, firewall := range a.firewalls {
		firewalls = append(firewalls, firewall)
	}
	slices.SortFunc(firewalls, func(x, y schema.Firewall) int { return cmp.Compare(x.ID, y.ID) })
	return firewalls
}

func (a *API) listFirewalls(w http.ResponseWriter, r *http.Request) {
	page(w, r, "firewalls", slices.DeleteFunc(a.Firewalls(), func(f schema.Firewall) bool { return !selected(r, f.Name, f.Labels) }))
}

func (a *API) createFirewall(w http.ResponseWriter, r *http.Request) {
	var firewall schema.Firewall
	if err := json.NewDecoder(r.Body).Decode(&firewall); err != nil || firewall.Name == "" {
		invalid(w, "invalid input in field 'name'")
		return
	}
	if slices.ContainsFunc(a.Firewalls(), func(f schema.Firewall) bool { return f.Name == firewall.Name }) {
		refuse(w, http.StatusConflict, hcloud.ErrorCodeUniquenessError, "name is already used")
		return
	}
	firewall.ID = a.NextID()
	a.mu.Lock()
	a.firewalls[firewall.ID] = firewall
	a.mu.Unlock()
	reply(w, http.StatusCreated, schema.FirewallCreateResponse{Firewall: firewall, Actions: []schema.Action{}})
}

func (a *API) deleteFirewall(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := pathID(r)
	if a.firewalls[id].ID == 0 {
		notFound(w)
		return
	}
	for _, firewalls := range a.attached {
		if slices.Contains(firewalls, id) {
			refuse(w, http.StatusUnprocessableEntity, hcloud.ErrorCodeResourceInUse, "firewall is still in use")
			return
		}
	}
	delete(a.firewalls, id)
	w.WriteHeader(http.StatusNoContent)
}

// openings returns what the firewalls let in, and whether they all exist.
func (a *API) openings(ids []int64) (open []backend.Opening, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		if a.firewalls[id].ID == 0 {
			return nil, false
		}
		for _, rule := range a.firewalls[id].Rules {
			if rule.Direction == "in" && rule.Port != nil {
				first, last, _ := strings.Cut(*rule.Port, "-")
				from, _ := strconv.ParseUint(first, 10, 16)
				to, _ := strconv.ParseUint(cmp.Or(last, first), 10, 16)
				open = append(open, backend.Opening{Protocol: backend.Protocol(rule.Protocol), From: uint16(from), To: uint16(to)})
			}
		}
	}
	return open, true
}
