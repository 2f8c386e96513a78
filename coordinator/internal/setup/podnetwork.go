package setup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"drover.dev/drover/coordinator/internal/cni"
	"drover.dev/drover/deploy"
)

// installedCNI finds the cluster's pod network, and refuses one that cannot work. If all that is wrong can be put right
// without cutting any pod off from another, that is returned to be fixed.
func installedCNI(ctx context.Context, c kubernetes.Interface) (found cni.Installed, fixable *cni.WrongInterface, err error) {
	if found, err = cni.Look(ctx, c); err != nil {
		return found, nil, err
	}
	err = found.Check(ctx, c)
	if wrong, ok := errors.AsType[*cni.WrongInterface](err); ok && found.DaemonSet.Status.DesiredNumberScheduled <= 1 {
		return found, wrong, nil
	}
	return found, nil, err
}

// preparePodNetwork fits an installed pod network to the overlay, and installs the enforcer of network policies.
func preparePodNetwork(ctx context.Context, admin *rest.Config, c kubernetes.Interface) error {
	_, fixable, err := installedCNI(ctx, c)
	if fixable != nil {
		slog.Info("telling Flannel to use the overlay's interface; it starts again once this host is adopted")
		err = fixable.Fix(ctx, c)
	}
	if err == nil {
		err = apply(ctx, admin, deploy.NetworkPolicy)
	}
	if err != nil {
		return fmt.Errorf("prepare the pod network: %w", err)
	}
	return nil
}
