package labtest

import (
	"fmt"
	"runtime"
	"testing"
	"time"
)

// JoinHost boots a host with the flags of `drover-lab host`, installs the agent's deb on it, and waits until it is Ready.
func (l *Lab) JoinHost(name, flags string) error {
	root, err := Checkout()
	if err != nil {
		return err
	}
	_, err = l.Try(fmt.Sprintf(`drover-lab host %[1]s %s
drover-lab exec %[1]s -- sh -c 'cat >/root/agent.deb && dpkg -i /root/agent.deb' <'%[3]s/dist/drover-agent_%s.deb'
drover tokens create | drover-lab exec %[1]s -- sh`, name, flags, root, runtime.GOARCH), "")
	return err
}

// server's page is its name, after enough bytes to fill many packets.
const server = `apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  nodeSelector: {%[2]s}
  tolerations: [{key: node-role.kubernetes.io/control-plane}]
  terminationGracePeriodSeconds: 0
  containers:
    - name: web
      image: %[3]s
      command: [sh, -c, 'cd /tmp; { seq 20000; echo %[1]s; } >index.html; echo serving; exec httpd -f -p 8080']
      ports: [{containerPort: 8080, hostPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {type: NodePort, selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}
`

// ServeFrom makes a web server's pod on a node with a label, given as "key: value", and a Service of the same name.
func (l *Lab) ServeFrom(tb testing.TB, name, label string) {
	tb.Helper()
	l.Feed(tb, "kubectl apply -f -", fmt.Sprintf(server, name, label, l.Image))
}

// AwaitService waits until one such pod can look up another's Service and fetch its page.
func (l *Lab) AwaitService(tb testing.TB, from, to string) {
	tb.Helper()
	const fetch = `timeout 10 kubectl exec %s -- sh -ec '
address=$(nslookup -type=a %[2]s.default.svc.cluster.local | sed -n "s/^Address: //p")
printf "GET / HTTP/1.0\r\n\r\n" | nc -w 5 $address 80 | tail -n 1 | grep -x %[2]s'`
	Eventually(tb, 90*time.Second, func() error {
		_, err := l.Try(fmt.Sprintf(fetch, from, to), "")
		return err
	})
}
