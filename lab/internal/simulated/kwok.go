package simulated

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/pkg/wake"
)

// StandInForKWOK runs the Nodes that another autoscaler makes for kwok, so that it gets the same kubelets as Drover.
func (k *Kubelets) StandInForKWOK(ctx context.Context) error {
	factory := informers.NewSharedInformerFactoryWithOptions(k.client, 0,
		informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = "kwok.x-k8s.io/node" }))
	var running sync.Map
	_, err := factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			name, _ := cache.ObjectToName(obj)
			ctx, cancel := context.WithCancel(ctx)
			running.Store(name, cancel)
			go k.runKWOK(ctx, name.Name)
		},
		DeleteFunc: func(obj any) {
			name, _ := cache.DeletionHandlingObjectToName(obj)
			if cancel, found := running.LoadAndDelete(name); found {
				cancel.(context.CancelFunc)() //nolint:forcetypeassert // nothing else is stored
			}
		},
	})
	factory.Start(ctx.Done())
	return err
}

func (k *Kubelets) runKWOK(ctx context.Context, name string) {
	k.alive.Store(name, true)
	defer k.alive.Delete(name)
	now := time.Now().UTC().Format(time.RFC3339)
	ready := `{"status":{"conditions":[{"type":"` + string(corev1.NodeReady) + `","status":"True","reason":"KubeletReady","lastHeartbeatTime":"` + now + `","lastTransitionTime":"` + now + `"}]}}`
	err := retry(ctx, func() error {
		_, err := k.client.CoreV1().Nodes().PatchStatus(ctx, name, []byte(ready))
		return err
	})
	for err == nil && wake.Sleep(ctx, wait.Jitter(leaseEvery, 0.2)) {
		_ = k.renew(ctx, name) // the next try comes in time
	}
}
