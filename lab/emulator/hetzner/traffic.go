package hetzner

import (
	"net/http"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"drover.dev/drover/lab/emulator"
)

// given answers a list that holds only the thing that the account was given.
func given[T any](w http.ResponseWriter, r *http.Request, key string, thing T) {
	var things []T
	if selection(r)(emulator.Given, nil) {
		things = append(things, thing)
	}
	page(w, r, key, things)
}

func (*API) listNetworks(w http.ResponseWriter, r *http.Request) {
	given(w, r, "networks", schema.Network{ID: 1, Name: emulator.Given, IPRange: "172.31.0.0/16"})
}

func (a *API) listBalancers(w http.ResponseWriter, r *http.Request) {
	// The SDK's types for these differ from what the API sends.
	type object = map[string]any
	balancer := struct {
		schema.LoadBalancer
		PublicNet object   `json:"public_net"`
		Targets   []object `json:"targets"`
	}{
		ID: 1, Name: emulator.Given, Location: a.locations()[0], Algorithm: schema.LoadBalancerAlgorithm{Type: "round_robin"},
		PublicNet: object{"enabled": false, "ipv4": object{"ip": nil, "dns_ptr": nil}, "ipv6": object{"ip": nil, "dns_ptr": nil}},
	}
	for _, server := range a.Targets() {
		balancer.Targets = append(balancer.Targets, object{
			"type": "server", "server": object{"id": server.ID, "ip": server.Addresses.Public}, "health_status": []object{}, "use_private_ip": false,
		})
	}
	given(w, r, "load_balancers", balancer)
}

func (a *API) changeTarget(w http.ResponseWriter, r *http.Request) {
	target, ok := decode[schema.LoadBalancerTarget](w, r)
	if !ok {
		return
	}
	verb := r.PathValue("verb")
	if pathID(r) != 1 || target.Server == nil || verb != "add_target" && verb != "remove_target" {
		notFound(w)
		return
	}
	switch changed, err := a.Balance(target.Server.ID, verb == "add_target"); {
	case err != nil:
		notFound(w)
	case !changed && verb == "add_target":
		refuse(w, http.StatusUnprocessableEntity, hcloud.ErrorCodeTargetAlreadyDefined, "the target is already defined")
	case !changed:
		invalid(w, "the server is not a target")
	default:
		reply(w, http.StatusCreated, schema.ActionGetResponse{Action: a.begin(verb, 0, func() error { return nil })})
	}
}
