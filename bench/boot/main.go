// Command boot measures how soon a real machine is Ready, beside a preinstalled kubelet and `kubeadm join`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/command"
	"drover.dev/drover/pkg/wake"
)

func main() {
	var rounds int
	root := &cobra.Command{Use: "boot", RunE: func(cmd *cobra.Command, _ []string) error {
		return labtest.With(cmd.Context(), remote.Options{}, func(lab *labtest.Lab) error { return bootTime(cmd.Context(), lab, rounds) })
	}}
	root.Flags().IntVar(&rounds, "rounds", 5, "how often to measure")
	os.Exit(command.Run(root))
}

func summarise(what string, samples []time.Duration) (median time.Duration) {
	slices.Sort(samples)
	median = samples[len(samples)/2]
	fmt.Printf("%-42s median %7s  range %s to %s  (%d runs)\n", what,
		median.Round(time.Millisecond), samples[0].Round(time.Millisecond), samples[len(samples)-1].Round(time.Millisecond), len(samples))
	return median
}

// buy makes a pod that needs a machine of its own. It returns that once it is Ready.
func buy(ctx context.Context, lab *labtest.Lab, name string) (m api.Machine, err error) {
	pods := lab.Kube.CoreV1().Pods(metav1.NamespaceDefault)
	watch, err := pods.Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
	if err != nil {
		return m, err
	}
	defer watch.Stop()
	pod := &corev1.Pod{Name: name, Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64),
		Containers: []corev1.Container{{Name: name, Image: lab.Image, Command: []string{"sleep", "inf"}, Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")},
		}}},
	}}
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return m, err
	}
	for event := range watch.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if ok && pod.Spec.NodeName != "" {
			return machine(ctx, lab, pod.Spec.NodeName)
		}
	}
	return m, errors.Join(errors.New("the pod's watch ended"), ctx.Err())
}

// machine returns a machine with the time at which the cloud got its create call.
func machine(ctx context.Context, lab *labtest.Lab, name string) (api.Machine, error) {
	m, machineErr := lab.Client.Machine(ctx, api.MachineName(name))
	servers, serversErr := remote.Servers.Call(ctx, lab.Lab, remote.None{})
	for _, server := range servers {
		if server.Name == name {
			m.Server.CreatedAt = server.Created
			return m, machineErr
		}
	}
	return m, errors.Join(fmt.Errorf("the cloud holds no server %s", name), serversErr)
}

func bootTime(ctx context.Context, lab *labtest.Lab, rounds int) error {
	// Lets the control plane finish starting, and the machine before finish going.
	const settle = 2 * time.Second
	var drover []time.Duration
	peers := map[remote.Peer][]time.Duration{}
	for i := 0; i < rounds && wake.Sleep(ctx, settle); i++ {
		name := fmt.Sprint("lone-", i)
		m, err := buy(ctx, lab, name)
		if err != nil {
			return err
		}
		drover = append(drover, m.Reached(api.Ready).Sub(m.Server.CreatedAt))
		if _, err := lab.Try(fmt.Sprintf("kubectl delete pod %s; drover machines delete %s --yes", name, m.Name), ""); err != nil {
			return err
		}
		for _, peer := range []remote.Peer{remote.Preinstalled, remote.KubeadmJoin} {
			wake.Sleep(ctx, settle)
			took, err := remote.BootPeer.Call(ctx, lab.Lab, peer)
			if err != nil {
				return fmt.Errorf("%s: %w", peer, err)
			}
			peers[peer] = append(peers[peer], took)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ours := summarise("boot to Ready: Drover", drover).Seconds()
	floor := summarise("boot to Ready: preinstalled kubelet", peers[remote.Preinstalled]).Seconds()
	script := summarise("boot to Ready: download and kubeadm join", peers[remote.KubeadmJoin]).Seconds()
	fmt.Printf("Drover takes %.2f times the preinstalled floor, and %.2f times the script\n", ours/floor, ours/script)
	return nil
}
