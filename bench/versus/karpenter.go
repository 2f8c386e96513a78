package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/pkg/api"
)

const (
	installCRDs = `module=$(go -C '%s/bench/karpenter' list -m -f '{{.Dir}}' sigs.k8s.io/karpenter)
kubectl create -f "$module/pkg/apis/crds" -f "$module/kwok/apis/crds"
kubectl wait --for condition=established crd --all`
	nodeClass = `{"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"}, "spec": {"nodeRegistrationDelay": %q}}`
	nodePool  = `{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": %q}, "spec": {%s "template": {"spec": {
		"nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}, "requirements": [
		{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}%s]}}}}`
	anyNumberAtOnce = `"disruption": {"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]},`
	fewerCPUs       = `, {"key": "karpenter.kwok.sh/instance-cpu", "operator": "Lt", "values": ["%d"]}`
)

var stuck = regexp.MustCompile(`.*Observed a panic.*`)

// karpenter is upstream's program with the kwok provider, unchanged.
type karpenter struct {
	process *os.Process
	log     string
	mu      sync.Mutex
	nodes   map[string]machine
}

func startKarpenter(ctx context.Context, lab *labtest.Lab, s scenario, tuned bool) (contender, error) {
	root, rootErr := labtest.Checkout()
	types, typesErr := kwokTypes(s.pool)
	log, logErr := os.Create(lab.Lab.Path("karpenter.log"))
	if err := errors.Join(rootErr, typesErr, logErr, os.WriteFile(lab.Lab.Path("types.json"), types, 0o600)); err != nil {
		return nil, err
	}
	defer log.Close()
	if _, err := lab.Try(fmt.Sprintf(installCRDs, root), ""); err != nil {
		return nil, err
	}
	objects, flags := fmt.Sprintf(nodePool, "any", "", ""), s.timers
	if tuned {
		objects = fmt.Sprintf(nodePool, "any", anyNumberAtOnce, "") +
			fmt.Sprintf(nodePool, "small", anyNumberAtOnce+`"weight": 10,`, fmt.Sprintf(fewerCPUs, s.smallCPU+1))
		flags = slices.Concat(flags, s.tuned)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "karpenter-kwok"), append(flags,
		"--instance-types-file-path", lab.Lab.Path("types.json"), "--disable-leader-election", "--metrics-port=0", "--health-probe-port=0")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + lab.Kubeconfig}, log, log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w: run `make bin/karpenter-kwok` first", err)
	}
	go func() { _ = cmd.Wait() }()
	k := &karpenter{process: cmd.Process, log: log.Name(), nodes: map[string]machine{}}
	_, err := lab.Try("kubectl create -f -; kubectl wait --for condition=ready nodepool --all", fmt.Sprintf(nodeClass, bootTime)+objects)
	return k, errors.Join(err, k.watch(ctx, lab, s.pool))
}

// watch takes a Node for a server, which the provider was asked for one bootTime earlier.
func (k *karpenter) watch(ctx context.Context, lab *labtest.Lab, pool inputs.Pool) error {
	prices := map[api.InstanceType]float64{}
	for _, o := range pool {
		prices[o.InstanceType] = o.HourlyCost.Float()
	}
	informer := informers.NewSharedInformerFactory(lab.Kube, 0).Core().V1().Nodes().Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			k.mu.Lock()
			defer k.mu.Unlock()
			if node, ok := obj.(*corev1.Node); ok {
				k.nodes[node.Name] = machine{node.Name, prices[api.InstanceType(node.Labels[corev1.LabelInstanceTypeStable])], time.Now().Add(-bootTime)}
			}
		},
		DeleteFunc: func(obj any) {
			k.mu.Lock()
			defer k.mu.Unlock()
			name, _ := cache.DeletionHandlingObjectToName(obj)
			delete(k.nodes, name.Name)
		},
	})
	go informer.RunWithContext(ctx)
	return err
}

func (k *karpenter) machines(context.Context) (all []machine, _ error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, m := range k.nodes {
		all = append(all, m)
	}
	return all, nil
}

// sound keeps a Karpenter that the benchmark has broken from passing for one that has settled.
func (k *karpenter) sound() error {
	log, err := os.ReadFile(k.log)
	if line := stuck.Find(log); line != nil {
		return fmt.Errorf("karpenter is stuck: %.500s", line)
	}
	return errors.Join(err, k.process.Signal(syscall.Signal(0)))
}

func (k *karpenter) pid(context.Context) (int, error) { return k.process.Pid, nil }

// patience covers its 10 s between looks and 15 s of validation three times, as a move may fail that validation.
func (*karpenter) patience() time.Duration { return 80 * time.Second }

// kwokTypes writes a pool as the provider reads it, so that each type is left with the same room as Drover's.
func kwokTypes(pool inputs.Pool) ([]byte, error) {
	type offering struct {
		Price        float64
		Requirements []corev1.NodeSelectorRequirement
	}
	type instanceType struct {
		Name             api.InstanceType    `json:"name"`
		Architecture     api.Arch            `json:"architecture"`
		OperatingSystems []corev1.OSName     `json:"operatingSystems"`
		Resources        corev1.ResourceList `json:"resources"`
		Offerings        []offering          `json:"offerings"`
	}
	is := func(key, value string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	var types []instanceType
	for _, o := range pool {
		room := inputs.Scheduling.Allocatable(&o)
		for name, reserved := range map[corev1.ResourceName]string{corev1.ResourceCPU: "100m", corev1.ResourceMemory: "10Mi"} {
			amount := room[name]
			amount.Add(resource.MustParse(reserved))
			room[name] = amount
		}
		types = append(types, instanceType{o.InstanceType, o.Arch, []corev1.OSName{corev1.Linux}, room, []offering{{
			o.HourlyCost.Float(), []corev1.NodeSelectorRequirement{is(api.LabelCapacityType, string(api.OnDemand)), is(corev1.LabelTopologyZone, string(o.Zone))},
		}}})
	}
	return json.Marshal(types)
}
