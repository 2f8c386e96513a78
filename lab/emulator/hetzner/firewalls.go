package hetzner

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
)

func givenFirewall() schema.Firewall {
	return schema.Firewall{ID: 1, Name: emulator.Given, Rules: []schema.FirewallRule{{Direction: "in", Protocol: "tcp", Port: new("22"), SourceIPs: []string{"0.0.0.0/0"}}}}
}

// Firewalls returns the firewalls that were made through the API.
func (a *API) Firewalls() []schema.Firewall {
	return slices.DeleteFunc(a.allFirewalls(), func(f schema.Firewall) bool { return f.Name == emulator.Given })
}

func (a *API) allFirewalls() (firewalls []schema.Firewall) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, firewall := range a.firewalls {
		firewalls = append(firewalls, firewall)
	}
	slices.SortFunc(firewalls, func(x, y schema.Firewall) int { return cmp.Compare(x.ID, y.ID) })
	return firewalls
}

func (a *API) listFirewalls(w http.ResponseWriter, r *http.Request) {
	page(w, r, "firewalls", slices.DeleteFunc(a.allFirewalls(), func(f schema.Firewall) bool { return !selection(r)(f.Name, f.Labels) }))
}

func (a *API) createFirewall(w http.ResponseWriter, r *http.Request) {
	var firewall schema.Firewall
	if err := json.NewDecoder(r.Body).Decode(&firewall); err != nil || firewall.Name == "" {
		invalid(w, "invalid input in field 'name'")
		return
	}
	if slices.ContainsFunc(a.allFirewalls(), func(f schema.Firewall) bool { return f.Name == firewall.Name }) {
		refuse(w, http.StatusConflict, hcloud.ErrorCodeUniquenessError, "name is already used")
		return
	}
	firewall.ID = a.NextID()
	a.mu.Lock()
	a.firewalls[firewall.ID] = firewall
	a.mu.Unlock()
	reply(w, http.StatusCreated, schema.FirewallCreateResponse{Firewall: firewall, Actions: []schema.Action{}})
}

func (a *API) setRules(w http.ResponseWriter, r *http.Request) {
	request, ok := decode[schema.Firewall](w, r)
	if !ok {
		return
	}
	a.mu.Lock()
	firewall, found := a.firewalls[pathID(r)]
	if firewall.Rules = request.Rules; found {
		a.firewalls[firewall.ID] = firewall
	}
	attached := maps.Clone(a.attached)
	a.mu.Unlock()
	if !found {
		notFound(w)
		return
	}
	action := a.begin("set_firewall_rules", 0, func() (err error) {
		for server, firewalls := range attached {
			open, _ := a.openings(firewalls)
			err = errors.Join(err, a.SetOpenings(r.Context(), server, open))
		}
		return err
	})
	reply(w, http.StatusCreated, schema.FirewallActionSetRulesResponse{Actions: []schema.Action{action}})
}

func (a *API) deleteFirewall(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := pathID(r)
	if a.firewalls[id].ID == 0 {
		notFound(w)
		return
	}
	for server, firewalls := range a.attached {
		if _, alive := a.Get(server); alive && slices.Contains(firewalls, id) {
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
				open = append(open, emulator.Openings(rule.Protocol, *rule.Port, rule.SourceIPs)...)
			}
		}
	}
	return open, true
}
