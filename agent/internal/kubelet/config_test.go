package kubelet

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// awkward is more than the coordinator lets into a name or a label. The agent's files do not count on that.
const awkward = "a\"b'\\\nCLOUD_PROVIDER=x\n[grpc]\naddress = '/tmp/x' %s %n $HOME ${NODE_IP} `false` \t\x7f\u2028é"

func TestTheKubeletsSettingsStayText(t *testing.T) {
	n := &Node{Dir: state.Dir(t.TempDir())}
	if _, err := n.writeFiles(&agentapi.Desired{Name: awkward, Network: api.Network{Domain: awkward}, Kubelet: &agentapi.Kubelet{
		APIServer: awkward, ProviderID: awkward, Labels: map[string]string{"key": awkward}, Taints: []corev1.Taint{{Key: awkward, Value: awkward}},
	}}); err != nil {
		t.Fatal(err)
	}
	// systemd reads double quotes in an EnvironmentFile as a shell does.
	shell := exec.CommandContext(t.Context(), "sh", "-c", `. ./kubelet.env; printf '%s|' "$NODE_NAME" "$NODE_LABELS" "$CLOUD_PROVIDER"`)
	shell.Env, shell.Dir = []string{"PATH=/nonexistent"}, string(n.Dir)
	if got, err := shell.Output(); string(got) != awkward+"|key="+awkward+"||" {
		t.Errorf("the environment holds %q (%v)", got, err)
	}
	var config configuration
	text, _ := os.ReadFile(n.Dir.Path("kubelet.json"))
	if err := json.Unmarshal(text, &config); err != nil || config.ClusterDomain != awkward || config.ProviderID != awkward || config.RegisterWithTaints[0].Value != awkward {
		t.Errorf("the configuration is %s (%v)", text, err)
	}
	if access, err := clientcmd.LoadFromFile(n.Dir.Path("kubeconfig")); err != nil || access.Clusters["cluster"].Server != awkward {
		t.Errorf("the kubeconfig is %+v (%v)", access, err)
	}
}

// Without braces, systemd would split a value into several flags.
func TestTheUnitPassesEachSettingAsOneWord(t *testing.T) {
	unit, err := os.ReadFile(filepath.Join("..", "..", "..", "systemd", "drover-kubelet.service"))
	if all := strings.Count(string(unit), "$"); err != nil || all == 0 || strings.Count(string(unit), "=${") != all {
		t.Errorf("%s (%v)", unit, err)
	}
}
