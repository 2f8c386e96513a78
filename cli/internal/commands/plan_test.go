package commands_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"drover.dev/drover/cli/internal/commands"
	"drover.dev/drover/pkg/api"
)

const planPrices = `provider,region,instance_type,arch,vcpu,memory_mib,gpu_count,gpu_model,ondemand_hourly,spot_hourly,currency,zones
aws,east,small,amd64,2,4096,0,,0.1,0.01,USD,east-a east-b
aws,east,large,amd64,8,16384,0,,0.5,,USD,east-a east-b
aws,east,arm,arm64,2,4096,0,,0.08,,USD,east-a east-b
`

// runPlan runs `drover plan --catalog` on manifests from standard input.
func runPlan(t *testing.T, manifests string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	prices := filepath.Join(t.TempDir(), "prices.csv")
	if err := os.WriteFile(prices, []byte(planPrices), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errOut strings.Builder
	root := commands.Root()
	root.SetArgs(append([]string{"plan", "--catalog", prices, "--reserved", "cpu=100m,memory=512Mi", "-f", "-"}, args...))
	root.SetIn(strings.NewReader(manifests))
	root.SetOut(&out)
	root.SetErr(&errOut)
	err = root.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

// planSummary returns such as "small@east-a map[default/web:3]; unplaced default/huge:1".
func planSummary(t *testing.T, manifests string, args ...string) string {
	t.Helper()
	out, _, err := runPlan(t, manifests, append(args, "-o", "json")...)
	var plan api.Plan
	if err != nil || json.Unmarshal([]byte(out), &plan) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var parts []string
	for _, m := range plan.Machines {
		parts = append(parts, fmt.Sprintf("%s@%s %v", m.InstanceType, m.Zone, m.Pods))
	}
	for _, node := range plan.Existing {
		parts = append(parts, fmt.Sprintf("%s %v", node.Name, node.Pods))
	}
	for _, u := range plan.Unplaced {
		parts = append(parts, fmt.Sprintf("unplaced %s:%d", u.Workload, u.Count))
	}
	return strings.Join(parts, "; ")
}

func controller(kind, name, spec, resources string) string {
	group := map[bool]string{true: "batch", false: "apps"}[kind == "Job"]
	return fmt.Sprintf(`---
apiVersion: %s/v1
kind: %s
metadata: {name: %s}
spec:
  %s
  template:
    spec:
      containers:
      - image: example.invalid/app
        resources: {%s}
`, group, kind, name, spec, resources)
}

func TestPlanFollowsTheManifests(t *testing.T) {
	web := controller("Deployment", "web", "replicas: 3", "requests: {cpu: 600m}")
	const oneSmall = "small@east-a map[default/web:3]"
	const node = "---\n{apiVersion: v1, kind: Node, metadata: {name: old}, status: {allocatable: {cpu: 1300m, memory: 4Gi}}}\n"
	const running = `---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-x, ownerReferences: [{kind: Deployment, name: web, controller: true}]}, spec: {replicas: 3}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-x-1, ownerReferences: [{kind: ReplicaSet, name: web-x, controller: true}]},
 spec: {nodeName: old, containers: [{resources: {requests: {cpu: 600m}}}]}}
`
	for _, tc := range []struct{ name, manifests, want string }{
		{"a Deployment", web, oneSmall},
		{"other kinds are passed over", web + "---\n{apiVersion: v1, kind: Service}\n---\n{apiVersion: batch.volcano.sh/v1, kind: Job}", oneSmall},
		{"what a Deployment made is not counted again", web + running, oneSmall},
		{"a node's room is used", web + running + node, "small@east-a map[default/web:1]; old map[default/web:2]"},
		{"a limit is the request", controller("Job", "web", "parallelism: 9\n  completions: 3", "limits: {cpu: 2}"), "large@east-a map[default/web:3]"},
		{"a LimitRange gives the request", controller("Deployment", "web", "", "") +
			"---\n{apiVersion: v1, kind: LimitRange, metadata: {name: x}, spec: {limits: [{type: Container, default: {cpu: 3}}]}}", "large@east-a map[default/web:1]"},
		{"a DaemonSet takes room", controller("Deployment", "web", "", "requests: {cpu: 1800m}") + controller("DaemonSet", "logs", "", "requests: {cpu: 200m}"),
			"large@east-a map[default/web:1]"},
		{"an impossible pod is a result", web + controller("Deployment", "huge", "", "requests: {cpu: 99}"), oneSmall + "; unplaced default/huge:1"},
		{"a StatefulSet follows its volume", controller("StatefulSet", "db", "volumeClaimTemplates: [{metadata: {name: data}}]", "") + `---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv}, spec: {claimRef: {name: data-db-0}, nodeAffinity: {required: {nodeSelectorTerms: [
 {matchExpressions: [{key: topology.ebs.csi.aws.com/zone, operator: In, values: [east-b]}]}]}}}}`, "small@east-b map[default/db:1]"},
		{"a class that is only named is assumed", controller("StatefulSet", "db", "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: gp3}}]", ""),
			"small@east-a map[default/db:1]"},
		{"a Fleet limits", controller("Deployment", "web", "replicas: 2", "requests: {cpu: 5}") +
			"---\n{apiVersion: drover.dev/v1, kind: Fleet, metadata: {name: a}, spec: {account: a, regions: [east], limits: {machines: 1}}}",
			"large@east-a map[default/web:1]; unplaced default/web:1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := planSummary(t, tc.manifests, "--offline"); got != tc.want {
				t.Errorf("plan = %s, want %s", got, tc.want)
			}
		})
	}
}

func TestPlanShowsTheMonthlyCostAndWarnsOfASlip(t *testing.T) {
	out, warnings, err := runPlan(t, controller("Deployment", "web", "replicas: 2\n  replica: 5", "requests: {cpu: 1}")+controller("Deploymnet", "db", "", ""), "--offline")
	for _, want := range []string{
		`the kind "Deploymnet" is not known`, "2 new machines: 0.2000 USD an hour, 146.00 USD a month", "2 default/web", "amd64 is assumed", `standard input:7: unknown field "spec.replica"`,
	} {
		if err != nil || !strings.Contains(out+warnings, want) {
			t.Errorf("%q is missing from %s%s (%v)", want, out, warnings, err)
		}
	}
}

func TestPlanNamesTheLineOfBadInput(t *testing.T) {
	const quantity = "standard input:11: spec.template.spec.containers[0].resources.requests."
	for manifests, want := range map[string]string{
		controller("Deployment", "web", "", "requests: {memory: 512MB}"):           quantity + `memory: "512MB" is not a quantity`,
		controller("Deployment", "web", "", "requests: {cpu: -1}"):                 quantity + "cpu",
		controller("Deployment", "web", "", `requests: {cpu: "1e999999999"}`):      quantity + "cpu",
		controller("Deployment", "web", "replicas: three", ""):                     "standard input:6: spec.replicas",
		controller("Deployment", "web", "replicas: 2000000000", ""):                "standard input:6: spec.replicas: this brings the pods to",
		controller("deployment", "web", "", ""):                                    "standard input:3: kind: there is no deployment",
		"apiVersion: drover.dev/v1\nkind: Fleet\nspec:\n  account: a\n  region: b": "standard input:5: spec.region: unknown field",
	} {
		if _, _, err := runPlan(t, manifests, "--offline"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestPlanAsksTheRegistryUnlessOffline(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	image, err := name.ParseReference(server.Listener.Addr().String() + "/app")
	if err != nil {
		t.Fatal(err)
	}
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: empty.Image, Platform: &v1.Platform{OS: "linux", Architecture: arch}})
	}
	if err := remote.WriteIndex(image, index); err != nil {
		t.Fatal(err)
	}
	web := strings.Replace(controller("Deployment", "web", "", ""), "example.invalid/app", image.String(), 1)
	if got := planSummary(t, web) + " | " + planSummary(t, web, "--offline"); got != "arm@east-a map[default/web:1] | small@east-a map[default/web:1]" {
		t.Error(got)
	}
}
