package artifacts

import (
	"fmt"
	"path"
	"regexp"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// DefaultVersions are those of the components that do not follow the cluster's own version.
func DefaultVersions() map[agentapi.Component]string {
	return map[agentapi.Component]string{
		agentapi.ComponentContainerd: "2.3.7", agentapi.ComponentRunc: "1.4.1", agentapi.ComponentCNI: "1.8.0",
	}
}

// Release is one build of a component.
type Release struct {
	Component agentapi.Component
	Version   string
	Arch      api.Arch
}

// source says where a release is published, without the scheme.
type source struct {
	file, sums string
	// programs are taken from the archive. A file that is no archive is the component's one program.
	programs []string
}

func (r Release) source() (source, error) {
	switch r.Component {
	case agentapi.ComponentKubelet:
		file := fmt.Sprintf("dl.k8s.io/release/v%s/bin/linux/%s/kubelet", r.Version, r.Arch)
		return source{file: file, sums: file + ".sha256"}, nil
	case agentapi.ComponentContainerd:
		file := fmt.Sprintf("github.com/containerd/containerd/releases/download/v%[1]s/containerd-static-%[1]s-linux-%s.tar.gz", r.Version, r.Arch)
		return source{file: file, sums: file + ".sha256sum", programs: []string{"containerd", "containerd-shim-runc-v2"}}, nil
	case agentapi.ComponentRunc:
		dir := "github.com/opencontainers/runc/releases/download/v" + r.Version
		return source{file: dir + "/runc." + string(r.Arch), sums: dir + "/runc.sha256sum"}, nil
	case agentapi.ComponentCNI:
		file := fmt.Sprintf("github.com/containernetworking/plugins/releases/download/v%[1]s/cni-plugins-linux-%s-v%[1]s.tgz", r.Version, r.Arch)
		return source{file: file, sums: file + ".sha256", programs: []string{"ptp", "bridge", "host-local", "loopback", "portmap"}}, nil
	}
	return source{}, fmt.Errorf("there is no component %q", r.Component)
}

// digestIn finds the file's digest in a checksum file, which holds it bare or in sha256sum's lines.
func (s source) digestIn(sums []byte) (string, error) {
	line := regexp.MustCompile(`(?m)^([0-9a-f]{64})(?:[ *]+` + regexp.QuoteMeta(path.Base(s.file)) + `)?\r?$`)
	match := line.FindSubmatch(sums)
	if match == nil {
		return "", fmt.Errorf("%s holds no checksum for %s", s.sums, path.Base(s.file))
	}
	return string(match[1]), nil
}
