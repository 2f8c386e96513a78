package world

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/simulated"
)

// bootTime keeps simulated machines from being Ready before the cloud has even answered.
const bootTime = 500 * time.Millisecond

func (w *World) startSimulated(ctx context.Context) error {
	apiServer, err := w.startControlPlane(ctx)
	if err != nil {
		return err
	}
	admin, err := controlplane.Client(w.info.Kubeconfig)
	if err != nil {
		return err
	}
	kubelets, err := simulated.StartKubelets(ctx, admin)
	w.backend = &simulated.Fleet{Kubelets: kubelets, BootTime: cmp.Or(w.options.BootTime, bootTime)}
	if err == nil {
		err = kubelets.StandInForKWOK(ctx)
	}
	w.publish = func(_ string, handler http.Handler) (string, error) {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		serve(ctx, listener, handler)
		return "http://" + listener.Addr().String(), nil
	}
	w.say("Starting the coordinator")
	return errors.Join(err, w.startCoordinators(ctx, apiServer))
}

func (w *World) startControlPlane(ctx context.Context) (server string, err error) {
	if w.options.StandIn {
		return controlplane.StartStandIn(ctx, w.lab.Path("cluster"), w.info.Kubeconfig)
	}
	w.say("Starting etcd, the API server, the controller manager and the scheduler")
	cluster, err := controlplane.StartProcesses(ctx, w.cache, w.lab.Path("cluster"), w.info.Kubeconfig)
	w.cleanUp = append(w.cleanUp, cluster.Stop)
	return cluster.Server, err
}
