package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/cni"
	"drover.dev/drover/coordinator/internal/netpolicy"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

func (d *Doctor) checkRanges(_ context.Context, s *store.State, r *report) {
	network, nodes := records.ClusterOf(s).Network, d.View.Nodes()
	var without, clashing, refused []string
	for _, node := range nodes {
		if !slices.ContainsFunc(node.Spec.PodCIDRs, func(text string) bool {
			cidr, err := netip.ParsePrefix(text)
			return err == nil && network.Pods.Contains(cidr.Addr())
		}) && time.Since(node.CreationTimestamp.Time) > time.Minute {
			without = append(without, node.Name)
		}
	}
	if len(without) > 0 {
		r.fail("Run kube-controller-manager with --allocate-node-cidrs and --cluster-cidr="+network.Pods.String()+".",
			"these nodes have no pod CIDR within %s: %s", network.Pods, some(without))
	}
	for _, m := range records.Living(s) {
		if peer := d.Mesh.Peer(m.Name); peer.Name != "" && m.PodCIDR.IsValid() && !peer.PodCIDR.IsValid() {
			refused = append(refused, fmt.Sprintf("%s (%s)", m.Name, m.PodCIDR))
		}
		for _, a := range append([]netip.Addr{m.Server.PrivateIP}, m.Enrolment.Hardware.Addresses...) {
			// An adopted host may have the addresses of its pod network and of Services.
			if network.Holds(a) && a != m.OverlayIP && m.Role != api.Adopted {
				clashing = append(clashing, fmt.Sprintf("%s (%s)", m.Name, a))
			}
		}
	}
	if len(refused) > 0 {
		r.fail("Delete these machines, and find out who gave their Nodes those ranges.",
			"these pod CIDRs are not routed, being another's, outside %s or larger than a /%d: %s", network.Pods, network.NodeBits, some(refused))
	}
	if len(clashing) > 0 {
		r.fail("Move them to a network outside those ranges.", "these machines have an address in %s, %s or %s: %s",
			network.Overlay, network.Pods, network.Services, some(clashing))
	}
	room := min(network.MaxNodes(), 1<<(32-network.Overlay.Bits())-2)
	if len(nodes)*10 >= room*9 {
		r.warn("Use fewer, larger machines: the ranges cannot grow in a running cluster.", "the address ranges have room for %d nodes, and there are %d", room, len(nodes))
	}
	r.otherwise("overlay %s, pods %s, Services %s: room for %d nodes", network.Overlay, network.Pods, network.Services, room)
}

func (d *Doctor) checkPodNetwork(ctx context.Context, s *store.State, r *report) {
	name := func(c api.CNI) api.CNI { return cmp.Or(c, "Drover's own") }
	chosen := records.ClusterOf(s).Network.CNI
	installed, err := cni.Look(ctx, d.View.Client)
	if err == nil {
		err = installed.Check(ctx, d.View.Client)
	}
	if installed.CNI != chosen {
		r.fail("Go back to the first: the pod network cannot change in a running cluster.",
			"Drover was set up for %s pod network, and finds %s", name(chosen), name(installed.CNI))
	} else if err != nil {
		r.fail("See \"Other pod networks\" in docs/network.md.", "%v", err)
	}
	r.otherwise("the pod network is %s", name(chosen))
}

func (d *Doctor) checkPolicy(_ context.Context, s *store.State, r *report) {
	if records.ClusterOf(s).Network.CNI == api.Calico {
		r.otherwise("Calico enforces network policies")
		return
	}
	if !slices.ContainsFunc(d.View.DaemonSets(), func(ds *appsv1.DaemonSet) bool { return ds.Spec.Template.Spec.NodeSelector[netpolicy.Label] != "" }) {
		r.fail("Apply deploy/network-policy.yaml.", "the enforcer's DaemonSet is missing")
	}
	if !netpolicy.Wanted(s) {
		r.otherwise("the cluster has no network policy")
		return
	}
	open := map[string][]api.MachineName{}
	for _, m := range records.Running(s) {
		if trouble := d.Presence.Of(m.ID, time.Now()).Policy.Trouble(); trouble != "" {
			open[trouble] = append(open[trouble], m.Name)
		}
	}
	for _, trouble := range slices.Sorted(maps.Keys(open)) {
		r.fail("Until that is done, keep pods that need a policy off these machines.", "on %s: %s", some(open[trouble]), trouble)
	}
	r.otherwise("every machine enforces network policies")
}

func (d *Doctor) checkKubeProxy(ctx context.Context, _ *store.State, r *report) {
	configMap, err := d.View.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	var config struct {
		Mode              string   `json:"mode"`
		NodePortAddresses []string `json:"nodePortAddresses"`
	}
	if err == nil {
		err = yaml.Unmarshal([]byte(configMap.Data["config.conf"]), &config)
	}
	switch {
	case apierrors.IsNotFound(err):
		r.warn("Install kube-proxy, unless something else implements Services.", "the cluster has no kube-proxy ConfigMap")
	case err != nil:
		r.warn("Apply deploy/rbac.yaml.", "cannot read kube-proxy's configuration: %v", err)
	case config.Mode == "nftables" && len(config.NodePortAddresses) == 0, slices.Equal(config.NodePortAddresses, []string{"primary"}):
		r.warn("Set nodePortAddresses to [0.0.0.0/0] in ConfigMap kube-system/kube-proxy, and restart its pods.",
			"NodePorts answer only on the overlay, which no load balancer reaches")
	}
	r.otherwise("kube-proxy serves NodePorts on the machines' own addresses")
}

func (d *Doctor) checkOverlay(_ context.Context, s *store.State, r *report) {
	var down, narrow []string
	var silent []api.MachineName
	count := map[api.PathState]int{}
	for _, n := range d.Mesh.Describe(d.Presence, "") {
		if !n.Connected {
			silent = append(silent, n.Name)
		}
		for _, path := range n.Paths {
			if count[path.State]++; path.State == api.Down {
				down = append(down, fmt.Sprintf("%s to %s", n.Name, path.To))
			} else if path.State == api.Direct && path.MTU < api.OverlayMTU {
				narrow = append(narrow, fmt.Sprintf("%s to %s (%d)", n.Name, path.To, path.MTU))
			}
		}
	}
	if len(down) > 0 {
		r.fail(fmt.Sprintf("Let UDP port %d in to the control plane, or to another machine that all can reach. Behind a port forward, use `drover network set-endpoint`.",
			records.ClusterOf(s).Network.WireGuardPort), "these paths are down: %s", some(down))
	}
	if len(narrow) > 0 {
		r.warn("Drover has adapted. For full speed, raise the MTU of the network between them.", "these paths take less than %d bytes: %s", api.OverlayMTU, some(narrow))
	}
	if len(silent) > 0 {
		r.warn("Run `drover-agent doctor` there.", "these agents are not connected: %s", some(silent))
	}
	r.otherwise("%d paths are direct, and %d relayed", count[api.Direct], count[api.Relayed])
}
