package cni

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/pkg/api"
)

// WrongInterface says that all Flannel lacks is to be told the overlay's interface, from which it takes its address and MTU.
type WrongInterface struct {
	Installed
	patch string
}

func (w *WrongInterface) Error() string {
	return fmt.Sprintf("Flannel must use the overlay's interface. Pods on different nodes then reach each other only once both are adopted or joined. "+
		"To go ahead, run: kubectl -n %s patch daemonset %s --type json -p '%s'", w.DaemonSet.Namespace, w.DaemonSet.Name, w.patch)
}

// Fix tells it.
func (w *WrongInterface) Fix(ctx context.Context, c kubernetes.Interface) error {
	_, err := c.AppsV1().DaemonSets(w.DaemonSet.Namespace).Patch(ctx, w.DaemonSet.Name, types.JSONPatchType, []byte(w.patch), metav1.PatchOptions{})
	return err
}

func (i Installed) checkFlannel(ctx context.Context, c kubernetes.Interface) error {
	if err := i.checkFlannelBackend(ctx, c); err != nil {
		return err
	}
	daemon := i.daemon()
	const flag = "--iface=" + Interface
	// Flannel takes the first of these that exists, so a host that is not adopted yet would settle on another.
	chooses := func(arg string) bool {
		return strings.HasPrefix(arg, "-") && strings.HasPrefix(strings.TrimLeft(arg, "-"), "iface")
	}
	args := slices.Concat(daemon.Command, daemon.Args)
	if other := slices.IndexFunc(args, func(arg string) bool { return chooses(arg) && arg != flag }); other >= 0 {
		return fmt.Errorf("Flannel is told %s, and must use the overlay's interface: replace that with %s in DaemonSet %s/%s", //nolint:staticcheck // a name
			args[other], flag, i.DaemonSet.Namespace, i.DaemonSet.Name)
	}
	if slices.Contains(args, flag) {
		return nil
	}
	value, err := json.Marshal(append(slices.Clone(daemon.Args), flag))
	if err != nil {
		return err
	}
	return &WrongInterface{i, fmt.Sprintf(`[{"op":"add","path":"/spec/template/spec/containers/%d/args","value":%s}]`, i.container, value)}
}

func (i Installed) checkFlannelBackend(ctx context.Context, c kubernetes.Interface) error {
	for _, volume := range i.DaemonSet.Spec.Template.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		configMap, err := c.CoreV1().ConfigMaps(i.DaemonSet.Namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("read Flannel's configuration: %w", err)
		}
		text, found := configMap.Data["net-conf.json"]
		if !found {
			continue
		}
		var conf struct {
			Backend struct {
				Type          string
				DirectRouting bool
				MTU           int
			}
		}
		where := "net-conf.json of ConfigMap " + configMap.Namespace + "/" + configMap.Name
		switch err := json.Unmarshal([]byte(text), &conf); {
		case err != nil:
			return fmt.Errorf("read %s: %w", where, err)
		case conf.Backend.Type != "vxlan" || conf.Backend.DirectRouting:
			return fmt.Errorf("the overlay carries only the nodes' own packets for Flannel, so its backend must be vxlan without DirectRouting: change %s", where)
		case conf.Backend.MTU > api.OverlayMTU:
			return fmt.Errorf("an MTU of %d does not fit the overlay's %d: take it out of %s", conf.Backend.MTU, api.OverlayMTU, where)
		}
	}
	return nil
}
