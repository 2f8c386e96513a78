package remote

import (
	"context"
	"os"
	"os/exec"
	"time"
)

// Shell returns a shell script that finds drover, drover-lab and kubectl pointed at the lab.
func (l Lab) Shell(ctx context.Context, info Info, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Env = append(append(os.Environ(), info.Environment()...), "DROVER_LAB_DIR="+string(l))
	cmd.WaitDelay = time.Second
	return cmd
}

// Peer is another way to bring a machine into the cluster, for benchmarks to compare Drover with.
type Peer string

const (
	// Preinstalled has the programs in its image, and a kubelet configured by hand that starts with the machine.
	Preinstalled Peer = "preinstalled"
	// KubeadmJoin boots the stock image, fetches the programs from the mirror and runs `kubeadm join`.
	KubeadmJoin Peer = "kubeadm"
)

// BootPeer boots a real machine, removes it again, and returns how long it took until its Node was Ready.
const BootPeer Command[Peer, time.Duration] = "boot-peer"
