//go:build real && qemu

// These need more than every host's kernel has. lab/e2e/kernel runs them on Debian's.
package overlay_test

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/agent/internal/podnet"
	"drover.dev/drover/deploy"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func TestABondedHostOnKernelWireGuardLosesALink(t *testing.T) {
	w := newWorld(t)
	cloud, metal := w.add("cloud"), w.add("metal")
	const bond = `ip link add bond0 type bond mode active-backup miimon 100
for link in %s; do ip link set $link down; ip link set $link master bond0; done; ip link set bond0 up
`
	w.router.sh("ip link add second type veth peer name eth1 netns %s", metal.name)
	w.router.sh(bond+"ip route replace %s dev bond0", metal.name+" second", metal.own)
	metal.sh("ip address flush eth0\n"+bond+"ip address add %s/32 dev bond0; ip route replace default via 198.18.0.254 dev bond0 onlink", "eth0 eth1", metal.own)
	w.tell()
	metal.sh("ip -details link show drover0 | grep -w wireguard")
	server := metal.echo(metal.OverlayIP)
	stillFlows := cloud.stream(server)
	stillFlows()

	metal.sh("ip -details link show bond0 | grep 'active_slave eth0'")
	w.router.sh("ip link set %s down", metal.name)
	stillFlows()
	metal.sh("ip -details link show bond0 | grep 'active_slave eth1'")
	cloud.transfer(server, 100_000)
	metal.awaitPath(cloud, direct(cloud.Endpoint, api.OverlayMTU))
}

// serveAPI stands in for the API server, with lists that never change. It returns the port.
func serveAPI(ns namespace, items map[string]string) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("sendInitialEvents") {
			http.Error(w, "list first", http.StatusUnprocessableEntity)
			return
		}
		if r.URL.Query().Has("watch") {
			<-r.Context().Done()
			return
		}
		_, _ = fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, items[path.Base(r.URL.Path)])
	}))
	err := errors.Join(server.Listener.Close(), ns.within(func() (err error) {
		server.Listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}))
	server.TLS = &tls.Config{MinVersion: tls.VersionTLS13}
	server.StartTLS()
	const dir = "/run/secrets/kubernetes.io/serviceaccount/"
	if err := errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(dir+"token", []byte("none"), 0o600),
		os.WriteFile(dir+"ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)); err != nil {
		ns.t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return port
}

func TestNetworkPolicyIsEnforced(t *testing.T) {
	w := newWorld(t)
	a, b := w.add("a"), w.add("b")
	friend, stranger, neighbour, database := a.addPod(), a.addPod(), b.addPod(), b.addPod()
	server := database.echo(database.address)
	w.tell()
	stranger.transfer(server, 1000)
	var policy podnet.Policy
	awaitState := func(want agentapi.PolicyState) {
		t.Helper()
		eventually(t, func() error {
			return b.within(func() error {
				if got, err := policy.State(); got != want {
					return fmt.Errorf("the agent finds enforcement %s, want %s: %w", got, want, err)
				}
				return nil
			})
		})
	}
	awaitState(agentapi.PolicyWaiting)

	object := func(name string, node *host, p pod) string {
		return fmt.Sprintf(`{"metadata": {"namespace": "default", "name": %q, "labels": {"app": %[1]q}}, "spec": {"nodeName": %q},
			"status": {"phase": "Running", "podIPs": [{"ip": %q}]}}`, name, node.Name, p.address)
	}
	port := serveAPI(b.namespace, map[string]string{
		"namespaces": `{"metadata": {"name": "default"}}`,
		"pods":       strings.Join([]string{object("friend", a, friend), object("stranger", a, stranger), object("neighbour", b, neighbour), object("database", b, database)}, ","),
		"networkpolicies": `{"metadata": {"namespace": "default", "name": "database"}, "spec": {"podSelector": {"matchLabels": {"app": "database"}},
			"policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {"matchLabels": {"app": "friend"}}}]}]}}`,
	})
	var shipped appsv1.DaemonSet
	documents := strings.Split(string(deploy.NetworkPolicy), "\n---\n")
	if err := yaml.UnmarshalStrict([]byte(documents[len(documents)-1]), &shipped); err != nil {
		t.Fatal(err)
	}
	args := strings.ReplaceAll(strings.Join(shipped.Spec.Template.Spec.Containers[0].Args[1:], " "), "$(NODE_NAME)", string(b.Name))
	enforcer := b.command("KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=" + port + " exec /mnt/netpol " + args)
	if enforcer.Stderr = os.Stderr; enforcer.Start() != nil {
		t.Fatal("the enforcer does not start")
	}
	awaitState(agentapi.PolicyEnforced)
	friend.transfer(server, 1000)
	stranger.cannotReach(server)
	neighbour.cannotReach(server)
	stranger.transfer(neighbour.echo(neighbour.address), 1000)

	_ = enforcer.Process.Kill()
	awaitState(agentapi.PolicyWaiting)
	stranger.cannotReach(server)
}
