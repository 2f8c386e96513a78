//go:build real

// Package flannel_test installs Drover on a cluster that runs Flannel.
package flannel_test

import (
	"testing"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
)

var lab *labtest.Lab

func TestMain(m *testing.M) {
	labtest.Main(m, &lab, remote.Options{NoFleets: true, Flannel: true})
}

func TestFlannelRunsOverTheOverlayToAHostBehindNAT(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(lab.Try("kubectl get pods -A -o wide; kubectl -n kube-flannel logs -l app=flannel -c kube-flannel --tail 15; drover network", ""))
		}
	})
	lab.ServeFrom(t, "plane", "kubernetes.io/hostname: control-plane")
	lab.ServeFrom(t, "office", "kubernetes.io/hostname: office")
	if err := lab.JoinHost("office", "--nat"); err != nil {
		t.Fatal(err)
	}
	lab.AwaitService(t, "office", "plane")
	lab.AwaitService(t, "plane", "office")
	if mtu := lab.Sh(t, "kubectl exec office -- cat /sys/class/net/eth0/mtu"); mtu != "1330" {
		t.Errorf("a pod's MTU is %s, want the overlay's less VXLAN's 50", mtu)
	}
	if files := lab.Sh(t, "drover-lab exec office -- ls /etc/cni/net.d"); files != "10-flannel.conflist" {
		t.Errorf("/etc/cni/net.d holds %s", files)
	}
	lab.Sh(t, "drover doctor | grep '^ok .*the pod network is Flannel'")
}
