//go:build real

package operator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover.dev/drover/lab/labtest"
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
	dir := t.TempDir()
	command := labtest.Must(lab.OpenTofu(t.Context(), dir))(t)
	host := labtest.Must(remote.StartHost.Call(t.Context(), lab.Lab, remote.HostRequest{Name: "office"}))(t)
	configure := func(limit int) {
		text := fmt.Sprintf(configuration, limit, host.Host, host.Port, host.User, host.Key, labtest.InCheckout(t, "deploy/terraform/modules/join"))
		labtest.Check(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(text), 0o600))
	}
	// ssh does not follow HOME, and the host's key must stay out of the developer's own known_hosts.
	labtest.Check(t, cache(t).HostPackages(t.Context(), map[string]string{"ssh": "openssh-client"}))
	lab.Sh(t, `cd %s; printf '#!/bin/sh\nexec %%s -F none -o UserKnownHostsFile=%%s "$@"\n' "$(command -v ssh)" "$PWD/known_hosts" >ssh; chmod +x ssh`, dir)
	tofu := func(args string, wanted ...string) string {
		t.Helper()
		out := lab.Sh(t, "%s %s", command, args)
		labtest.Want(t, out, wanted...)
		return out
	}
	tofu("fmt -check -diff -recursive " + labtest.InCheckout(t, "deploy/terraform"))
	configure(2)
	tofu("init")
	if out := tofu("apply -auto-approve", "3 added"); strings.Contains(out, "PRIVATE KEY") || strings.Contains(out, "token=") {
		t.Errorf("a secret is shown:\n%s", out)
	}
	if m := labtest.Must(lab.Client.Machine(t.Context(), "office"))(t); m.Phase != api.Ready || m.Zone != "rack-1" {
		t.Errorf("the node is %s in %q", m.Phase, m.Zone)
	}
	labtest.Must(remote.StartHost.Call(t.Context(), lab.Lab, remote.HostRequest{Name: "vm", UserData: tofu("output -raw user_data")}))(t)
	lab.Sh(t, "kubectl wait --for create node/elsewhere --timeout 2m; drover machines delete elsewhere --yes --no-wait")
	tofu("plan", "No changes")

	configure(3)
	tofu("apply -auto-approve", "0 added, 1 changed, 0 destroyed")
	drifted := labtest.Must(lab.Client.Fleet(t.Context(), "batch"))(t)
	if *drifted.Spec.Limits.Machines != 3 {
		t.Errorf("the limit is %d after the change", *drifted.Spec.Limits.Machines)
	}
	drifted.Spec.Limits.Machines = new(9)
	labtest.Must(lab.Client.ApplyFleet(t.Context(), drifted))(t)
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
