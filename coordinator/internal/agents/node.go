package agents

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func software(s *store.State, m *api.Machine) map[agentapi.Component]string {
	wanted := maps.Clone(records.ClusterOf(s).Software)
	if m.KubernetesVersion != "" {
		wanted[agentapi.ComponentKubelet] = m.KubernetesVersion
	}
	return wanted
}

func (s *Service) kubeletOf(state *store.State, m *api.Machine) (k *agentapi.Kubelet, err error) {
	cluster, registries := records.ClusterOf(state), m.Template.Registries
	if fleet := records.Fleets.Get(state, m.Fleet); fleet != nil {
		registries = fleet.Spec.Template.Registries
	}
	k = &agentapi.Kubelet{
		APIServer: cluster.APIServer, ClusterCA: cluster.ClusterCA, SandboxImage: cluster.SandboxImage, Software: software(state, m),
		ProviderID: m.ID.ProviderID(), Labels: m.NodeLabels(), Reserved: records.SettingsOf(state).Scheduling.Reserve(m.Memory),
		Taints:        slices.Concat(api.NodeTaints(m.Template.Taints), api.NodeTaints(m.Template.StartupTaints), []corev1.Taint{api.StartupTaint}),
		NodeLost:      m.Phase == api.Ready && s.View.Node(m.Name) == nil && s.View.Trouble() == nil,
		ExternalCloud: !m.SelfManaged(), Mirrors: registries.Mirrors, InstallNVIDIADrivers: m.InstallsNVIDIADrivers(),
	}
	if m.Phase.Starting() && m.Enrolment.Round == 0 {
		k.UserScript = m.Template.UserScript
	}
	k.Logins, err = s.Logins.Open(state, registries.Logins)
	return k, err
}
