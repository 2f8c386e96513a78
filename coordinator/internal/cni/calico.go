package cni

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/pkg/api"
)

// calicoMTU leaves room for VXLAN.
const calicoMTU = api.OverlayMTU - 50

type calicoPools struct {
	Items []struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			VXLANMode string `json:"vxlanMode"`
			Disabled  bool   `json:"disabled"`
		} `json:"spec"`
	} `json:"items"`
}

func (i Installed) checkCalico(ctx context.Context, c kubernetes.Interface) error {
	env := map[string]string{}
	for _, v := range i.daemon().Env {
		if env[v.Name] = v.Value; v.Name == "FELIX_VXLANMTU" && v.ValueFrom != nil && v.ValueFrom.ConfigMapKeyRef != nil {
			from := v.ValueFrom.ConfigMapKeyRef
			configMap, err := c.CoreV1().ConfigMaps(i.DaemonSet.Namespace).Get(ctx, from.Name, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("read Calico's configuration: %w", err)
			}
			env[v.Name] = configMap.Data[from.Key]
		}
	}
	if want := "interface=" + Interface; env["IP_AUTODETECTION_METHOD"] != want {
		return fmt.Errorf("the nodes reach each other through the overlay alone: set Calico's IP_AUTODETECTION_METHOD to %s (with its operator, nodeAddressAutodetectionV4.interface)", want)
	}
	if mtu, _ := strconv.Atoi(env["FELIX_VXLANMTU"]); mtu <= 0 || mtu > calicoMTU {
		return fmt.Errorf("the overlay's MTU is not one that Calico detects: set its veth_mtu (with its operator, calicoNetwork.mtu) to %d", calicoMTU)
	}
	var pools calicoPools
	data, err := c.Discovery().RESTClient().Get().AbsPath("/apis/crd.projectcalico.org/v1/ippools").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &pools)
	}
	if err != nil {
		return fmt.Errorf("read Calico's IP pools: %w", err)
	}
	for _, pool := range pools.Items {
		if !pool.Spec.Disabled && pool.Spec.VXLANMode != "Always" {
			return fmt.Errorf("the overlay carries only the nodes' own packets for Calico: set vxlanMode of IPPool %s to Always, and ipipMode to Never", pool.Name)
		}
	}
	return nil
}
