package cni_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/cni"
	"drover.dev/drover/pkg/api"
)

func TestAPodNetworkWorksOrIsRefusedWithTheReason(t *testing.T) {
	const (
		flannel = "{volumes: [{configMap: {name: cfg}}], containers: [{name: kube-flannel, args: [--ip-masq%s]}]}"
		calico  = "{containers: [{name: calico-node, env: [{name: IP_AUTODETECTION_METHOD, value: %s}, {name: FELIX_VXLANMTU, value: '%d'}]}]}"
		other   = "{volumes: [{hostPath: {path: /etc/cni/net.d/}}], containers: [{name: agent}]}"
		vxlan   = `{"Type": "vxlan"}`
	)
	told := fmt.Sprintf(flannel, ", --iface=drover0")
	for _, tc := range []struct {
		name, pod, setting string
		want               api.CNI
		refusal            string
	}{
		{"kube-proxy", "{containers: [{name: kube-proxy}]}", "", api.BuiltInCNI, ""},
		{"istio-cni", other, "", api.BuiltInCNI, ""},
		{"weave-net", other, "", api.BuiltInCNI, "not known to work"},
		{"cilium", "{containers: [{name: cilium-agent}]}", "", api.BuiltInCNI, "InternalIP"},
		{"flannel-on-the-overlay", told, vxlan, api.Flannel, ""},
		{"flannel-as-shipped", fmt.Sprintf(flannel, ""), vxlan, api.Flannel, `"value":["--ip-masq","--iface=drover0"]`},
		{"flannel-on-eth1", fmt.Sprintf(flannel, ", --iface=eth1"), vxlan, api.Flannel, "replace that"},
		{"flannel-host-gw", told, `{"Type": "host-gw"}`, api.Flannel, "must be vxlan"},
		{"flannel-direct", told, `{"Type": "vxlan", "DirectRouting": true}`, api.Flannel, "DirectRouting"},
		{"flannel-large", told, `{"Type": "vxlan", "MTU": 1500}`, api.Flannel, "MTU of 1500"},
		{"calico-on-the-overlay", fmt.Sprintf(calico, "interface=drover0", 1330), "Always", api.Calico, ""},
		{"calico-first-found", fmt.Sprintf(calico, "first-found", 1330), "Always", api.Calico, "IP_AUTODETECTION_METHOD"},
		{"calico-detecting-its-mtu", fmt.Sprintf(calico, "interface=drover0", 0), "Always", api.Calico, "1330"},
		{"calico-cross-subnet", fmt.Sprintf(calico, "interface=drover0", 1330), "CrossSubnet", api.Calico, "vxlanMode"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				conf, _ := json.Marshal(`{"Backend": ` + tc.setting + "}")
				w.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprintf(w, `{"data": {"net-conf.json": %s}, "items": [{"spec": {"vxlanMode": %q}}]}`, conf, tc.setting)
			}))
			defer server.Close()
			var ds appsv1.DaemonSet
			ds.Namespace, ds.Name = "kube-system", tc.name
			client, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL})
			if err := errors.Join(err, yaml.Unmarshal([]byte(tc.pod), &ds.Spec.Template.Spec)); err != nil {
				t.Fatal(err)
			}
			found, err := cni.Find([]*appsv1.DaemonSet{&ds})
			if err == nil {
				err = found.Check(t.Context(), client)
			}
			if found.CNI != tc.want || (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("got %q, %v; want %q, %q", found.CNI, err, tc.want, tc.refusal)
			}
		})
	}
}
