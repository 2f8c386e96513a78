//go:build real

// Package lifecycle_test updates, suspends and reclaims real machines.
package lifecycle_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

var lab *labtest.Lab

func TestMain(m *testing.M) {
	labtest.Main(m, &lab, remote.Options{NoFleets: true, Clouds: []api.Provider{api.Hetzner, api.AWS}})
}

const fleets = `apiVersion: drover.dev/v1
kind: Fleet
metadata: {name: pool}
spec:
  account: hetzner
  regions: [hel1]
  size: {count: 2}
  kubernetesVersion: ` + supplies.OlderKubelet + `
  disruption: {budget: 2}
`

const database = `apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  volumeName: disk
  resources: {requests: {storage: 1Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: disk, persistentVolumeClaim: {claimName: disk}}]
      containers: [{name: db, image: %s, command: [sleep, inf], volumeMounts: [{name: disk, mountPath: /data}]}]
`

func ready(t *testing.T, fleet api.FleetName, count int) (machines []api.Machine) {
	t.Helper()
	labtest.Eventually(t, 2*time.Minute, func() error {
		all, err := lab.Bought(t.Context())
		machines = nil
		for _, m := range all {
			if m.Fleet == fleet && m.Settled() {
				machines = append(machines, m)
			}
		}
		if len(machines) != count {
			return fmt.Errorf("%d machines are Ready: %w", len(machines), err)
		}
		return nil
	})
	return machines
}

func inDatabase(t *testing.T, script string) (out string) {
	t.Helper()
	labtest.Eventually(t, 2*time.Minute, func() (err error) {
		out, err = lab.Try("kubectl exec db-0 -- sh -c '"+script+"'", "")
		return err
	})
	return out
}

func inject(t *testing.T, faults emulator.Faults) {
	t.Helper()
	if _, err := remote.Inject.Call(t.Context(), lab.Lab, remote.Injection{Cloud: api.Hetzner, Faults: faults}); err != nil {
		t.Fatal(err)
	}
}

func awaitNoSnapshot(t *testing.T, name api.MachineName) {
	t.Helper()
	labtest.Eventually(t, time.Minute, func() error {
		m, machineErr := lab.Client.Machine(t.Context(), name)
		snapshots, err := remote.Snapshots.Call(t.Context(), lab.Lab, remote.None{})
		if m.Suspension != nil || len(snapshots) > 0 {
			return fmt.Errorf("the cloud still holds %+v", snapshots)
		}
		return errors.Join(machineErr, err)
	})
}

func TestAMachineWithLocalData(t *testing.T) {
	lab.Feed(t, "drover apply -f -", fleets)
	t.Cleanup(func() {
		t.Log(lab.Sh(t, "drover machines list --all; kubectl get pods,nodes -o wide; drover fleets delete pool --yes --no-wait"))
	})
	machines := ready(t, "pool", 2)
	lab.Feed(t, "kubectl apply -f -", fmt.Sprintf(database, machines[0].Name, lab.Image))
	t.Run("is updated in place, beside one that is replaced, with no failed request", func(t *testing.T) { testUpdate(t, machines[0], machines[1]) })
	t.Run("is suspended and resumed", func(t *testing.T) { testSuspend(t, machines[0]) })
}

func testUpdate(t *testing.T, kept, replaced api.Machine) {
	t.Helper()
	const versions = `kubectl get nodes -l drover.dev/fleet=pool -o jsonpath='{.items[*].status.nodeInfo.kubeletVersion}'`
	stop, err := lab.Load(t.Context(), "pool")
	labtest.Check(t, err)
	inDatabase(t, "true")
	labtest.Want(t, lab.Sh(t, versions), "v"+supplies.OlderKubelet+" v"+supplies.OlderKubelet)
	t.Log(lab.Sh(t, "timeout 150 drover fleets update pool --kubernetes-version %s --yes 2>&1", supplies.KubernetesVersion))
	lab.Sh(t, "kubectl wait --for=delete node/%s --timeout 1m", replaced.Name)
	if answers, err := stop(); err != nil || answers.Served == 0 || len(answers.Failed) > 0 {
		t.Errorf("the client got %+v: %v", answers, err)
	} else {
		t.Logf("%d requests were served", answers.Served)
	}
	labtest.Want(t, lab.Sh(t, versions), "v"+supplies.KubernetesVersion+" v"+supplies.KubernetesVersion)
	labtest.Want(t, lab.Sh(t, "drover machines describe %s", kept.Name), string(kept.Server.ID))
}

func testSuspend(t *testing.T, m api.Machine) {
	t.Helper()
	const identity = `kubectl get node %[1]s -o jsonpath='{.metadata.labels} {.spec.providerID} {.status.addresses[?(@.type=="InternalIP")].address}'
		drover-lab exec %[1]s -- cat /etc/hostname /etc/ssh/ssh_host_ed25519_key.pub`
	// With a fixed count, the Fleet would fill the gap.
	lab.Feed(t, "drover apply -f -", strings.NewReplacer("count: 2", "min: 1", supplies.OlderKubelet, supplies.KubernetesVersion).Replace(fleets))
	lab.Sh(t, "kubectl label node %s node-role.kubernetes.io/db=yes", m.Name)
	before := lab.Sh(t, identity, m.Name)

	inject(t, emulator.Faults{FailedSnapshots: 1})
	if out, err := lab.Try(fmt.Sprintf("timeout 120 drover machines suspend %s", m.Name), ""); err == nil || !strings.Contains(err.Error(), "failed to make snapshot") {
		t.Fatalf("want the failed snapshot reported, got %q, %v", out, err)
	}
	awaitNoSnapshot(t, m.Name)
	inDatabase(t, "echo precious >/data/file")

	t.Log(lab.Sh(t, "timeout 120 drover machines suspend %s 2>&1", m.Name))
	labtest.Want(t, lab.Sh(t, "drover machines list"), "STORAGE COST")
	if servers := lab.Sh(t, "drover-lab servers -o json"); strings.Contains(servers, string(m.Name)) {
		t.Errorf("its server is still there: %s", servers)
	}
	t.Log(lab.Sh(t, "timeout 120 drover machines resume %s 2>&1", m.Name))
	labtest.Want(t, inDatabase(t, "cat /data/file"), "precious")
	labtest.Want(t, lab.Sh(t, identity, m.Name), before)
	awaitNoSnapshot(t, m.Name)
}

func TestAnAgentDrainsOnASpotNoticeWhileTheCoordinatorIsDown(t *testing.T) {
	lab.Feed(t, "drover apply -f -", `{apiVersion: drover.dev/v1, kind: Fleet, metadata: {name: spot},
  spec: {account: aws, regions: [us-east-1], capacityTypes: [spot]}}`)
	lab.Sh(t, `kubectl run guest --image %s --overrides '{"spec": {"terminationGracePeriodSeconds": 1, "nodeSelector": {"drover.dev/fleet": "spot"}}}' -- sleep inf
		kubectl wait --for=condition=Ready pod/guest --timeout 2m`, lab.Image)
	name := ready(t, "spot", 1)[0].Name
	lab.Sh(t, `drover-lab exec %s -- systemctl stop drover-coordinator
		drover-lab reclaim %s
		kubectl wait --for=delete pod/guest --timeout 1m`, controlplane.Host, name)
	labtest.Want(t, lab.Sh(t, "kubectl get node %s -o jsonpath='{.spec.unschedulable}'", name), "true")
	lab.Sh(t, "drover-lab exec %s -- systemctl start drover-coordinator; kubectl wait --for=delete node/%s --timeout 1m", controlplane.Host, name)
}
