package hetzner

import (
	"encoding/json"
	"slices"
	"strings"
)

// lists are the fields that the API sends as [] where the SDK's types would send null.
var lists = strings.Fields(`actions applied_to destination_ips firewalls floating_ips load_balancer_types load_balancers locations prices
	private_net resources routes server_types servers services subnets targets volumes`)

// onTheWire turns the SDK's types into what the API really sends.
func onTheWire[T any](body T) (tree any) {
	data, _ := json.Marshal(body) // plain data
	_ = json.Unmarshal(data, &tree)
	tidy(tree)
	return tree
}

func tidy(tree any) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			tidy(item)
		}
	case map[string]any:
		// The SDK still has these, and the API has dropped them.
		if delete(node, "traffic"); node["cores"] != nil {
			delete(node, "included_traffic")
		}
		for key, value := range node {
			switch {
			case value == nil && key == "labels":
				node[key] = map[string]any{}
			case value == nil && slices.Contains(lists, key):
				node[key] = []any{}
			}
			tidy(value)
		}
	}
}
