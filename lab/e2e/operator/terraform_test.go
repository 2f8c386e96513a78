//go:build real

package operator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

const configuration = `
terraform {
  required_providers {
    drover = { source = "drover.dev/drover/drover" }
  }
}
resource "drover_fleet" "batch" {
  name = "batch"
  spec = jsonencode({ account = "hetzner", regions = ["fsn1"], limits = { machines = %d } })
}
resource "drover_self_managed_node" "office" {
  host                = %q
  ssh_port            = %d
  ssh_username        = %q
  ssh_key             = file(%q)
  accept_new_host_key = true
  region              = "office"
  zone                = "rack-1"
}
module "join" {
  source = %q
  name   = "elsewhere"
  region = "far"
  zone   = "far-1"
}
output "user_data" {
  value     = module.join.user_data
  sensitive = true
}
`

func TestOpenTofuAppliesChangesImportsAndDestroys(t *testing.T) {
	dir, bin := t.TempDir(), must(cache(t).OpenTofu(t.Context()))(t)
	host := must(remote.StartHost.Call(t.Context(), lab.Lab, remote.HostRequest{Name: "office"}))(t)
	configure := func(limit int) {
		text := fmt.Sprintf(configuration, limit, host.Host, host.Port, host.User, host.Key, inCheckout(t, "deploy/terraform/modules/join"))
		check(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(text), 0o600))
	}
	// With a mirror as the only way to install, no registry is asked.
	check(t, os.WriteFile(filepath.Join(dir, ".tofurc"), fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}\n", dir+"/plugins"), 0o600))
	lab.Sh(t, "make -C %s -o provider install-provider PLUGINS=%s/plugins", inCheckout(t, "."), dir)
	// ssh does not follow HOME, and the host's key must stay out of the developer's own known_hosts.
	check(t, cache(t).HostPackages(t.Context(), map[string]string{"ssh": "openssh-client"}))
	lab.Sh(t, `cd %s; printf '#!/bin/sh\nexec %%s -F none -o UserKnownHostsFile=%%s "$@"\n' "$(command -v ssh)" "$PWD/known_hosts" >ssh; chmod +x ssh`, dir)
	tofu := func(args string, wanted ...string) string {
		t.Helper()
		out := lab.Sh(t, "cd %s; HOME=$PWD TF_CLI_CONFIG_FILE=$PWD/.tofurc PATH=$PWD:$PATH TF_CLI_ARGS=-no-color TF_INPUT=0 %s/tofu %s", dir, bin, args)
		for _, want := range wanted {
			if !strings.Contains(out, want) {
				t.Fatalf("tofu %s does not say %q:\n%s", args, want, out)
			}
		}
		return out
	}
	tofu("fmt -check -diff -recursive " + inCheckout(t, "deploy/terraform"))
	configure(2)
	tofu("init")
	if out := tofu("apply -auto-approve", "3 added"); strings.Contains(out, "PRIVATE KEY") || strings.Contains(out, "token=") {
		t.Errorf("a secret is shown:\n%s", out)
	}
	if m := must(lab.Client.Machine(t.Context(), "office"))(t); m.Phase != api.Ready || m.Zone != "rack-1" {
		t.Errorf("the node is %s in %q", m.Phase, m.Zone)
	}
	must(remote.StartHost.Call(t.Context(), lab.Lab, remote.HostRequest{Name: "vm", UserData: tofu("output -raw user_data")}))(t)
	lab.Sh(t, "kubectl wait --for create node/elsewhere --timeout 2m; drover machines delete elsewhere --yes --no-wait")
	tofu("plan", "No changes")

	configure(3)
	tofu("apply -auto-approve", "0 added, 1 changed, 0 destroyed")
	drifted := must(lab.Client.Fleet(t.Context(), "batch"))(t)
	if *drifted.Spec.Limits.Machines != 3 {
		t.Errorf("the limit is %d after the change", *drifted.Spec.Limits.Machines)
	}
	drifted.Spec.Limits.Machines = new(9)
	must(lab.Client.ApplyFleet(t.Context(), drifted))(t)
	tofu("plan", "9 -> 3", "1 to change")

	tofu("state rm drover_fleet.batch drover_self_managed_node.office")
	tofu("import drover_fleet.batch batch")
	tofu("import drover_self_managed_node.office office")
	tofu("apply -auto-approve", "0 added, 2 changed, 0 destroyed")
	tofu("destroy -auto-approve", "3 destroyed")
	if left := lab.Sh(t, "drover fleets list; kubectl get nodes"); strings.Contains(left, "batch") || strings.Contains(left, "office") {
		t.Errorf("left after the destroy:\n%s", left)
	}
}
