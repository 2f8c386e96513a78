//go:build real

package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
)

// packDocker takes Debian's Docker, without the libraries that every stock image has.
const packDocker = `cd "$1"
mmdebstrap --quiet --variant=extract --include=docker.io bookworm all http://deb.debian.org/debian
(cd all && tar -cf ../docker.tar usr/sbin/dockerd usr/sbin/docker-proxy usr/sbin/runc usr/bin/docker usr/bin/containerd usr/bin/containerd-shim-runc-v2 \
	lib/*/libdevmapper.so.* lib/systemd/system/docker.service lib/systemd/system/docker.socket lib/systemd/system/containerd.service)
rm -rf all`

// startDocker keeps the images on the one disk of the machine that is not an overlay already.
const startDocker = `tar -C / --keep-directory-symlink -xf /root/docker.tar
groupadd docker
mkdir -p /etc/docker
echo '{"data-root": "/var/lib/containerd/docker"}' >/etc/docker/daemon.json
systemctl daemon-reload
systemctl start containerd docker
docker run -d --name shop -p 8080:80 %s sh -c 'mkdir /www; echo open >/www/index.html; exec httpd -f -h /www'`

const sshConfig = `Host door
	HostName %s
	Port %d
Host office
	HostName %s
	ProxyJump door
Host *
	User admin
`

func TestSeveralHostsJoinThroughAJumpHostAndOneRunsDocker(t *testing.T) {
	t.Parallel()
	cache, err := supplies.Default(os.Stderr)
	labtest.Check(t, err)
	docker, err := cache.Ensure("docker", func(dir string) error { return run.Script(t.Context(), packDocker, dir) })
	labtest.Check(t, err)
	door, office := startHost(t, remote.HostRequest{Name: "door"}), startHost(t, remote.HostRequest{Name: "office"})
	office.put(t, filepath.Join(docker, "docker.tar"), "/root/docker.tar")
	office.sh(t, fmt.Sprintf(startDocker, lab.Image))
	shopIsOpen := fmt.Sprintf("curl -fsS -m 5 http://%s:8080/ | grep open", office.Address)
	door.await(t, shopIsOpen)

	// One key is in ssh-agent, and the other has a passphrase, which ssh asks for.
	writeFile(t, filepath.Join(door.home, ".ssh/config"), fmt.Sprintf(sshConfig, door.Host, door.Port, office.Address))
	writeFile(t, filepath.Join(door.home, "askpass"), "#!/bin/sh\necho 'open sesame'\n")
	said := lab.Sh(t, `export HOME=%s; cd; chmod +x askpass; ssh-keygen -qp -N 'open sesame' -f %s >/dev/null
SSH_ASKPASS=$HOME/askpass SSH_ASKPASS_REQUIRE=force ssh-agent sh -ec 'ssh-add -q %s; drover machines add --host door --host office --ssh-key %[2]s --accept-new-host-key'`,
		door.home, office.Key, door.Key)
	labtest.Want(t, said, "Machine door is Ready", "Machine office is Ready")

	door.runPod(t, "visitor")
	office.runPod(t, "clerk")
	lab.Sh(t, "kubectl exec visitor -- ping -c 1 -w 60 $(kubectl get pod clerk -o jsonpath='{.status.podIP}')")
	door.sh(t, shopIsOpen)

	lab.Sh(t, "drover machines delete --yes office")
	office.await(t, "! command -v drover-agent")
	door.sh(t, shopIsOpen)
	office.sh(t, "docker run --rm "+lab.Image+" true")
}
