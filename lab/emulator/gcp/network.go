package gcp

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
)

// defaultRulePriority is that of the rules which the default network comes with.
const defaultRulePriority = 65534

// networkOf relies on each network having subnetworks of its own name.
func networkOf(subnetwork string) string {
	return linkRoot + "/global/networks/" + path.Base(subnetwork)
}

func (a *API) getSubnetwork(r *http.Request) (object, *refusal) {
	name := r.PathValue("name")
	if _, problem := a.getRegion(r); problem != nil || name != "default" && name != emulator.Given {
		return nil, notFound(r.URL.Path)
	}
	return object{"name": name, "selfLink": linkRoot + strings.TrimPrefix(r.URL.Path, projectPath), "network": networkOf(name)}, nil
}

type firewall struct {
	Name, Network            string
	Priority                 int
	TargetTags, SourceRanges []string
	Allowed, Denied          []struct {
		IPProtocol string
		Ports      []string
	}
}

// openings lets SSH into the default network, as GCP does, unless a rule that comes first denies it.
func (a *API) openings(i *instance) (open []backend.Opening) {
	denied := false
	for _, name := range slices.Sorted(maps.Keys(a.firewalls)) {
		rule := a.firewalls[name]
		if rule.Network != i.network || !slices.ContainsFunc(rule.TargetTags, func(tag string) bool { return slices.Contains(i.tags, tag) }) {
			continue
		}
		denied = denied || len(rule.Denied) > 0 && rule.Priority < defaultRulePriority
		for _, allowed := range rule.Allowed {
			for _, ports := range allowed.Ports {
				open = append(open, emulator.Openings(allowed.IPProtocol, ports, rule.SourceRanges)...)
			}
		}
	}
	if !denied && i.network == networkOf("default") || slices.Contains(i.tags, emulator.Given) {
		open = append(open, emulator.Openings("tcp", "22", []string{"0.0.0.0/0"})...)
	}
	return open
}

func (a *API) enforce(ctx context.Context) *refusal {
	a.mu.Lock()
	defer a.mu.Unlock()
	var err error
	for id, i := range a.instances {
		err = errors.Join(err, a.SetOpenings(ctx, id, a.openings(i)))
	}
	return failed(err)
}

// Leftovers names all that was made through the API and is still there, but for servers and snapshots.
func (a *API) Leftovers() (names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(a.firewalls)) {
		names = append(names, "firewall rule "+name)
	}
	return names
}

func (a *API) listFirewalls(r *http.Request) (object, *refusal) {
	pattern, byName := strings.CutPrefix(r.URL.Query().Get("filter"), "name eq ")
	wanted, err := regexp.Compile("^" + pattern + "$")
	if err != nil || !byName {
		return nil, invalid("the emulator filters firewall rules only by name")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var items []object
	for _, name := range slices.Sorted(maps.Keys(a.firewalls)) {
		if wanted.MatchString(name) {
			items = append(items, object{"name": name, "network": a.firewalls[name].Network})
		}
	}
	return page(r, items)
}

func (a *API) insertFirewall(r *http.Request) (object, *refusal) {
	rule, problem := decode[firewall](r)
	a.mu.Lock()
	if _, taken := a.firewalls[rule.Name]; taken {
		problem = exists("firewalls/" + rule.Name)
	} else if problem == nil {
		if problem = checkNaming(rule.Name, nil); problem == nil {
			a.firewalls[rule.Name] = rule
		}
	}
	a.mu.Unlock()
	if problem != nil {
		return nil, problem
	}
	return a.begin(r, 0, func() *refusal { return a.enforce(r.Context()) })
}

func (a *API) deleteFirewall(r *http.Request) (object, *refusal) {
	a.mu.Lock()
	_, found := a.firewalls[r.PathValue("name")]
	delete(a.firewalls, r.PathValue("name"))
	a.mu.Unlock()
	if !found {
		return nil, notFound(r.URL.Path)
	}
	return a.begin(r, 0, func() *refusal { return a.enforce(r.Context()) })
}

// getGroup has the given instance group in every zone.
func (*API) getGroup(r *http.Request) (object, *refusal) {
	if r.PathValue("name") != emulator.Given {
		return nil, notFound(r.URL.Path)
	}
	return object{"name": emulator.Given}, nil
}

func (a *API) actOnGroup(r *http.Request) (object, *refusal) {
	if _, problem := a.getGroup(r); problem != nil {
		return nil, problem
	}
	verb := r.PathValue("verb")
	if verb == "listInstances" {
		var items []object
		for _, s := range a.Targets() {
			if string(s.Zone) == r.PathValue("zone") {
				items = append(items, object{"instance": instanceLink(s), "status": "RUNNING"})
			}
		}
		return page(r, items)
	}
	in, problem := decode[struct{ Instances []struct{ Instance string } }](r)
	if problem != nil || len(in.Instances) != 1 || verb != "addInstances" && verb != "removeInstances" {
		return nil, invalid("the emulator adds or removes one instance at a time")
	}
	server, problem := a.server(r.PathValue("zone"), path.Base(in.Instances[0].Instance))
	if problem != nil {
		return nil, problem
	}
	if changed, _ := a.Balance(server.ID, verb == "addInstances"); !changed {
		return nil, invalid("the instance's membership is as asked already")
	}
	return a.begin(r, 0, func() *refusal { return nil })
}
