package kubelet

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"drover.dev/drover/agent/internal/gpu"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

type parsed struct {
	Plugins map[string]struct {
		Pinned   struct{ Sandbox string } `toml:"pinned_images"`
		Registry struct {
			Configs map[string]struct {
				Auth struct{ Username, Password string }
			}
		}
		Containerd struct {
			Default  string `toml:"default_runtime_name"`
			Runtimes map[string]struct{ Options struct{ BinaryName string } }
		}
	}
}

func parse(t *testing.T, k *agentapi.Kubelet, nvidia bool) (config parsed) {
	t.Helper()
	if err := toml.Unmarshal(containerdConfig(k, "/mirrors", nvidia), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestAPasswordStaysText(t *testing.T) {
	login := api.RegistryCredential{Host: "docker.io", Username: "me", Password: awkward}
	config := parse(t, &agentapi.Kubelet{Logins: []api.RegistryCredential{login, login}}, false)
	if got := config.Plugins["io.containerd.cri.v1.images"].Registry.Configs["registry-1.docker.io"].Auth; got.Username != "me" || got.Password != awkward {
		t.Errorf("got %q", got)
	}
}

func TestNVIDIAsRuntimeIsTheDefaultOnAGPUNode(t *testing.T) {
	for nvidia, want := range map[bool]string{true: gpu.Runtime, false: "runc"} {
		containerd := parse(t, &agentapi.Kubelet{}, nvidia).Plugins["io.containerd.cri.v1.runtime"].Containerd
		if got := containerd.Runtimes[containerd.Default].Options.BinaryName; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMirrorThatIsTakenOutIsForgotten(t *testing.T) {
	dir := t.TempDir()
	for _, host := range []api.RegistryHost{"quay.io", "docker.io"} {
		if err := writeMirrors(dir, map[api.RegistryHost][]string{host: {"https://a.example.com", "https://a.example.com"}}); err != nil {
			t.Fatal(err)
		}
	}
	found, _ := filepath.Glob(dir + "/*/*")
	text, _ := os.ReadFile(dir + "/docker.io/hosts.toml")
	if want := "[host.\"https://a.example.com\"]\ncapabilities = ['pull', 'resolve']\n"; len(found) != 1 || string(text) != want {
		t.Errorf("got %v with %q", found, text)
	}
}

func TestAMirrorAndTheSandboxImageStayText(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mirrors")
	err := writeMirrors(dir, map[api.RegistryHost][]string{"docker.io": {awkward}, "../beside": {awkward}})
	if written, _ := filepath.Glob(dir + "/../*"); err == nil || len(written) != 1 {
		t.Errorf("a host that is a path gave %v, and %v", written, err)
	}
	var hosts struct {
		Host map[string]struct{ Capabilities []string }
	}
	text, _ := os.ReadFile(dir + "/docker.io/hosts.toml")
	if err := toml.Unmarshal(text, &hosts); err != nil || len(hosts.Host) != 1 || hosts.Host[awkward].Capabilities == nil {
		t.Errorf("got %s (%v)", text, err)
	}
	if got := parse(t, &agentapi.Kubelet{SandboxImage: awkward}, false).Plugins["io.containerd.cri.v1.images"].Pinned.Sandbox; got != awkward {
		t.Errorf("the sandbox image is %q", got)
	}
}
