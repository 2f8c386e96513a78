//go:build real

package hosts

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

// userScript counts its runs after cloud-init has finished, and starts a mirror of the lab's registry that wants a login.
const userScript = `[ -e /run/cloud-init/result.json ] && echo ran >>/root/runs
cat >/root/mirror.py <<'END'
import base64, http.server, urllib.request
class Mirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b'puller:pa"ss').decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
            return self.end_headers()
        reply = urllib.request.urlopen("https://registry.lab.test" + self.path)
        self.send_response(200)
        for name in "Content-Type", "Content-Length", "Docker-Content-Digest":
            self.send_header(name, reply.headers[name] or "")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.read())
    do_HEAD = do_GET
http.server.ThreadingHTTPServer(("127.0.0.1", 5000), Mirror).serve_forever()
END
python3 /root/mirror.py &
`

func TestAFleetsUserScriptRunsOnceAndItsMirrorGetsTheLogin(t *testing.T) {
	t.Parallel()
	lab.Feed(t, "drover registries login 127.0.0.1:5000 --username puller", "pa\"ss\n")
	// Longer than any cloud's user data may be, and saved on Windows.
	script := strings.ReplaceAll(userScript+strings.Repeat("# more\n", 5000), "\n", "\r\n")
	lab.Feed(t, "drover apply -f -", fmt.Sprintf(`apiVersion: drover.dev/v1
kind: Fleet
metadata: {name: scripted}
spec:
  account: hetzner
  regions: [hel1]
  template:
    userScript: %q
    registries:
      mirrors: {private.lab.test: ["http://127.0.0.1:5000"]}
      logins: ["127.0.0.1:5000"]
`, script))
	lab.Sh(t, `kubectl run private --image private.lab.test/busybox:latest --overrides '{"spec": {"nodeSelector": {"drover.dev/fleet": "scripted", "kubernetes.io/arch": "%s"}}}' -- sleep 3600
kubectl wait --for condition=Ready --timeout %s pod/private || { kubectl describe pod private; drover machines list -o json | grep -iE '"(error|activity)'; exit 1; }`, runtime.GOARCH, patience)
	h := host{name: lab.Sh(t, "kubectl get pod private -o jsonpath='{.spec.nodeName}'")}
	if runs := h.sh(t, "systemctl restart drover-agent; cat /root/runs"); runs != "ran" {
		t.Errorf("the script's runs: %q", runs)
	}
}

func TestUserDataJoinsAnyServerAndAMissingSandboxImageIsReported(t *testing.T) {
	t.Parallel()
	userData := lab.Sh(t, "drover tokens create --cloud-init --name elsewhere")
	blocked := strings.Replace(userData, "#!/bin/sh\n", "#!/bin/sh\necho 127.0.0.1 registry.lab.test >>/etc/hosts\n", 1)
	h := startHost(t, remote.HostRequest{Name: "elsewhere", UserData: blocked})
	saysSo := func(want bool) {
		labtest.Eventually(t, patience, func() error {
			m, err := lab.Client.Machine(t.Context(), api.MachineName(h.name))
			if m.Phase != api.Ready || strings.Contains(m.Live.Error, "cannot pull the sandbox image") != want {
				return fmt.Errorf("%s, %+v: %w", m.Phase, m.Live, err)
			}
			return nil
		})
	}
	saysSo(true)
	h.sh(t, "sed -i /registry/d /etc/hosts")
	saysSo(false)

	// cloud-init runs the user data at every boot.
	lab.Sh(t, "drover machines delete --yes elsewhere")
	h.await(t, "[ ! -e /usr/bin/drover-agent ] && [ $(systemctl is-active drover-uninstall) = inactive ]")
	_, err := remote.Reboot.Call(t.Context(), lab.Lab, h.name)
	labtest.Check(t, err)
	h.await(t, "systemctl is-active cloud-final")
	if runs := h.sh(t, "journalctl -o cat -u drover-join | grep -c 'downloading the agent'"); runs != "1" {
		t.Errorf("the agent was downloaded %s times", runs)
	}
}
