package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"drover.dev/drover/pkg/api"
)

// width times every feature through each interface, in a small cluster and in a large one.
func (b *bench) width(ctx context.Context) error {
	for _, b.machines = range []int{10, 1000} {
		if err := errors.Join(b.grow(ctx, b.machines), b.fill(ctx)); err != nil {
			return err
		}
		machines, err := b.Bought(ctx)
		if err != nil {
			return err
		}
		for _, through := range []func(context.Context, []api.Machine) error{b.throughAPI, b.throughCLI, b.throughBrowser, b.throughTerraform} {
			if err := through(ctx, machines); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) repeat(what string, rounds int, step func(round int) error) error {
	samples := make([]time.Duration, rounds)
	for i := range samples {
		start := time.Now()
		if err := step(i); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		samples[i] = time.Since(start)
	}
	slices.Sort(samples)
	fmt.Printf("%4d machines  median %7.1f ms  95th percentile %7.1f ms  %s\n", b.machines, samples[rounds/2].Seconds()*1000, samples[(rounds*95-1)/100].Seconds()*1000, what)
	return nil
}

// throughAPI reads every path of the OpenAPI document that answers at once. The CLI's commands do the writing.
func (b *bench) throughAPI(ctx context.Context, machines []api.Machine) error {
	var document struct {
		Paths map[string]struct{ Get json.RawMessage }
	}
	text, err := b.fetch(ctx, "/openapi.json")
	if err := errors.Join(err, json.Unmarshal(text, &document)); err != nil {
		return err
	}
	name := string(machines[0].Name)
	named := strings.NewReplacer("/fleets/{name}", "/fleets/hetzner", "{namespace}/{name}", "default/"+b.lastPod, "{name}", name)
	for _, path := range append(slices.Sorted(maps.Keys(document.Paths)), "/v1/machines?limit=50", "/v1/machines?limit=50&search={name}", "/metrics") {
		if item, listed := document.Paths[path]; listed && item.Get == nil || path == "/v1/changes" {
			continue
		}
		err := b.repeat("GET "+path, 20, func(int) error {
			_, err := b.fetch(ctx, named.Replace(path))
			return err
		})
		// There is no update and no live check to read.
		if err != nil && api.StatusOf(err) != 404 {
			return err
		}
	}
	return nil
}

const newWorkload = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "new"}, "spec": {"replicas": 500, "selector": {"matchLabels": {"app": "new"}},
"template": {"metadata": {"labels": {"app": "new"}}, "spec": {"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "700m", "memory": "1Gi"}}}]}}}}`

// commands run with $n for the round and $m for a machine of that round. `doctor` finds fault with the stand-in.
var commands = []string{
	"status", "doctor || test $? = 1", "catalog", "top", "top pods", "network", "audit", "agents status", "members list", "notifications list", "strays list", "ca show",
	"fleets list", "fleets describe hetzner", "machines list", "machines list -o json", "machines describe $m", "why machine/$m", "why pod/default/$pod",
	"plan --offline -f new.json", "backup backup-$n", "restore backup-$n --dry-run",
	"fleets pause hetzner", "fleets resume hetzner", "apply -f fleet.json", "tokens create", "access create t-$m", "access revoke t-$m --yes", "network set-endpoint $m 203.0.113.$((n + 1)):51830",
	"machines drain $m --yes --no-wait", "machines uncordon $m", "machines recreate $m --yes --no-wait", "machines delete $m --yes --no-wait",
}

func (b *bench) throughCLI(ctx context.Context, machines []api.Machine) error {
	dir, err := os.MkdirTemp("", "width")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if _, err := b.Try(fmt.Sprintf("cd %s; cat >new.json; drover fleets describe hetzner -o json >fleet.json", dir), newWorkload); err != nil {
		return err
	}
	for _, command := range commands {
		if err := b.repeat("drover "+command, 5, func(round int) error {
			_, err := b.Try(fmt.Sprintf("cd %s; n=%d m=%s pod=%s; exec >/dev/null; drover %s", dir, round, machines[1+round].Name, b.lastPod, command), "")
			return errors.Join(err, ctx.Err())
		}); err != nil {
			return err
		}
	}
	return b.grow(ctx, b.machines)
}

const resources = `terraform {
  required_providers { drover = { source = "drover.dev/drover/drover" } }
}
variable "limit" {
  type    = number
  default = 1
}
resource "drover_fleet" "batch" {
  name = "batch"
  spec = jsonencode({ account = "hetzner", regions = ["fsn1"], limits = { machines = var.limit } })
}
resource "drover_join_token" "one" {}
`

func (b *bench) throughTerraform(ctx context.Context, _ []api.Machine) error {
	dir, err := os.MkdirTemp("", "width")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	tofu, err := b.OpenTofu(ctx, dir)
	if err != nil {
		return err
	}
	run := func(args string) error {
		_, err := b.Try(tofu+" "+args, "")
		return err
	}
	return errors.Join(os.WriteFile(dir+"/main.tf", []byte(resources), 0o600), run("init"),
		b.repeat("tofu apply", 5, func(round int) error { return run(fmt.Sprint("apply -auto-approve -var limit=", 1+round)) }),
		b.repeat("tofu plan", 5, func(int) error { return run("plan") }),
		b.repeat("tofu destroy", 1, func(int) error { return run("destroy -auto-approve") }))
}
