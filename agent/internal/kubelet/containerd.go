package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/gpu"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// containerd has paths of its own, so that Docker's can be installed before it or after.
const (
	containerdRoot   = "/var/lib/drover-containerd"
	containerdState  = "/run/drover-containerd"
	containerdSocket = containerdState + "/containerd.sock"
)

// containerdBase's restrict_oom_score_adj changes nothing where the unit gets its -999, and lets pods start on hosts
// that may not lower a score.
const containerdBase = `version = 3
root = '` + containerdRoot + `'
state = '` + containerdState + `'
imports = []
disabled_plugins = ['io.containerd.internal.v1.opt']

[grpc]
address = '` + containerdSocket + `'

[plugins.'io.containerd.nri.v1.nri']
socket_path = '` + containerdState + `/nri.sock'

[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = %s

[plugins.'io.containerd.cri.v1.images'.registry]
config_path = %s

[plugins.'io.containerd.cri.v1.runtime']
restrict_oom_score_adj = true

[plugins.'io.containerd.cri.v1.runtime'.containerd]
default_runtime_name = '%s'
`

const containerdRuntime = `
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.%s]
runtime_type = 'io.containerd.runc.v2'
options = {SystemdCgroup = true, Root = '` + containerdState + `/runc', BinaryName = '%s'}
`

const containerdLogin = `
[plugins.'io.containerd.cri.v1.images'.registry.configs.%s.auth]
username = %s
password = %s
`

// quoted writes a TOML string. JSON's escapes are all TOML's too.
func quoted[T ~string](text T) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return strings.ReplaceAll(string(encoded), "\x7f", `\u007f`)
}

func containerdConfig(k *agentapi.Kubelet, mirrorsDir string, nvidia bool) []byte {
	runtime := "runc"
	if nvidia {
		// The default, so that a pod which asks for a GPU needs no RuntimeClass.
		runtime = "nvidia"
	}
	config := fmt.Appendf(nil, containerdBase, quoted(k.SandboxImage), quoted(mirrorsDir), runtime)
	config = fmt.Appendf(config, containerdRuntime, "runc", "runc")
	if nvidia {
		config = fmt.Appendf(config, containerdRuntime, "nvidia", gpu.Runtime)
	}
	logins := map[api.RegistryHost]bool{}
	for _, login := range k.Logins {
		// containerd looks a login up by the host that it connects to.
		if login.Host == "docker.io" {
			login.Host = "registry-1.docker.io"
		}
		if !logins[login.Host] {
			config = fmt.Appendf(config, containerdLogin, quoted(login.Host), quoted(login.Username), quoted(login.Password))
		}
		logins[login.Host] = true
	}
	return config
}

// writeMirrors makes a directory hold these mirrors and no others. containerd reads it at each pull.
func writeMirrors(dir string, mirrors map[api.RegistryHost][]string) (err error) {
	for host, urls := range mirrors {
		if name := string(host); !filepath.IsLocal(name) || filepath.Base(name) != name {
			err = errors.Join(err, fmt.Errorf("%q is not a registry's host", host))
			continue
		}
		var hosts []byte
		for i, url := range urls {
			if !slices.Contains(urls[:i], url) {
				hosts = fmt.Appendf(hosts, "[host.%s]\ncapabilities = ['pull', 'resolve']\n", quoted(url))
			}
		}
		_, writeErr := files.Ensure(filepath.Join(dir, string(host), "hosts.toml"), hosts, 0o600)
		err = errors.Join(err, writeErr)
	}
	entries, _ := os.ReadDir(dir) // there is none before the first mirror
	for _, entry := range entries {
		if _, wanted := mirrors[api.RegistryHost(entry.Name())]; !wanted {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
