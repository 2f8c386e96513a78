//go:build real

package operator_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/pkg/api"
)

func TestTopShowsWhatAPodUses(t *testing.T) {
	machine := api.MachineName(worker(t))
	labtest.Eventually(t, 90*time.Second, func() error {
		readings, err := lab.Client.Top(t.Context(), true)
		i := slices.IndexFunc(readings, func(r api.Reading) bool {
			return r.Machine == machine && strings.HasPrefix(string(r.Pod), "default/web")
		})
		if i < 0 {
			return fmt.Errorf("no figures of the pod in %+v: %w", readings, err)
		}
		// It asks for 1 of the node's 1.9 CPUs, and is an idle busybox.
		if pod := readings[i]; int(pod.CPUReserved) != 52 || pod.Memory < 10<<10 || pod.Memory > 20<<20 || pod.CPU > 200 {
			t.Fatalf("the pod's figures are %+v", pod)
		}
		return nil
	})
	out := lab.Sh(t, "drover top; drover top pods")
	for _, want := range []string{string(machine), "control-plane", "kube-system/etcd-control-plane", "CONTAINERS"} {
		if !strings.Contains(out, want) {
			t.Errorf("%q is missing from:\n%s", want, out)
		}
	}
}

func TestPrometheusScrapesTheLabWithTheShippedFiles(t *testing.T) {
	machine := worker(t)
	bin, deploy := labtest.Must(cache(t).Prometheus(t.Context()))(t), labtest.InCheckout(t, "deploy/prometheus")
	lab.Sh(t, "cd %s; %s/promtool check rules alerts.yml; %[2]s/promtool test rules alerts_test.yml", deploy, bin)
	lab.Sh(t, "tar -C %s -c . -C %s prometheus | drover-lab exec control-plane -- sh -c 'mkdir /root/prometheus; tar -xC /root/prometheus'", deploy, bin)
	lab.Feed(t, "drover-lab exec control-plane -- sh -e", `cd /root/prometheus
		drover access create prometheus --role viewer --ttl 0s >drover-token
		cp /var/lib/drover-coordinator/ca.crt drover-ca.crt
		sed -i 's/drover.example.com/localhost/; s/30s/3s/' prometheus.yml
		systemd-run --unit prometheus --same-dir ./prometheus --config.file prometheus.yml --web.listen-address 127.0.0.1:9090 --storage.tsdb.path data`)
	defer lab.Sh(t, "drover-lab exec control-plane -- systemctl stop prometheus")

	queries := []string{
		`count(up == 1) == 3`, `drover_leader == 1`, `drover_fleet_hourly_cost{fleet="hetzner"} == 0.01`,
		fmt.Sprintf(`drover_overlay_active_peers{node=%q} == 1`, machine), fmt.Sprintf(`0 < node_memory_MemAvailable_bytes{node=%q} < node_memory_MemTotal_bytes`, machine),
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	labtest.Check(t, json.Unmarshal(labtest.Must(os.ReadFile(deploy+"/grafana.json"))(t), &dashboard))
	for _, panel := range dashboard.Panels {
		// The lab has no GPU.
		if expr := panel.Targets[0].Expr; !strings.Contains(expr, "gpu") {
			queries = append(queries, expr)
		}
	}
	queries = append(queries, regexp.MustCompile(`(drover|node)_\w+`).FindAllString(string(labtest.Must(os.ReadFile(deploy+"/alerts.yml"))(t)), -1)...)
	for _, query := range queries {
		labtest.Eventually(t, 40*time.Second, func() error {
			out, err := lab.Try("drover-lab exec control-plane -- curl -sS --data-urlencode query@- http://127.0.0.1:9090/api/v1/query", query)
			if !strings.Contains(out, `"value"`) {
				return fmt.Errorf("%s gives %s: %w", query, out, err)
			}
			return nil
		})
	}
}
