// Command failover measures the time from kill -9 of the leading coordinator to the next create call, and the same for one
// that falls silent, as when its host is lost.
//
// Beside it, on the same API server, it times the takeover of a Kubernetes leader lease with the settings that
// Karpenter leaves it at. That is a floor for Karpenter, which has still to plan and call after it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/command"
	"drover.dev/drover/pkg/wake"
)

func main() {
	var rounds int
	root := &cobra.Command{Use: "failover", RunE: func(cmd *cobra.Command, _ []string) error {
		return labtest.With(cmd.Context(), remote.Options{Simulated: true, Coordinators: 3}, func(lab *labtest.Lab) error { return measure(cmd.Context(), lab, rounds) })
	}}
	root.Flags().IntVar(&rounds, "rounds", 9, "how often to measure")
	klog.SetLogger(klog.Logger{})
	os.Exit(command.Run(root))
}

func measure(ctx context.Context, lab *labtest.Lab, rounds int) error {
	killed, silent, theirs := make([]time.Duration, rounds), make([]time.Duration, rounds), make([]time.Duration, rounds)
	kill := func() error {
		_, err := remote.Kill.Call(ctx, lab.Lab, remote.Leader)
		return err
	}
	// Stopped, it keeps its connections open and buys nothing. It goes on once its successor has bought.
	var stopped int
	silence := func() (err error) {
		if stopped, err = remote.ProcessID.Call(ctx, lab.Lab, 0); err != nil {
			return err
		}
		return unix.Kill(stopped, unix.SIGSTOP)
	}
	leases, ctx := errgroup.WithContext(ctx)
	for i := range rounds {
		leases.Go(func() (err error) {
			theirs[i], err = leaseTakeover(ctx, lab, i)
			return err
		})
		var err error
		if killed[i], err = failover(ctx, lab, 2*i, kill); err != nil {
			return err
		}
		if silent[i], err = failover(ctx, lab, 2*i+1, silence); stopped != 0 {
			err, stopped = errors.Join(err, unix.Kill(stopped, unix.SIGCONT)), 0
		}
		if err != nil {
			return err
		}
	}
	if err := leases.Wait(); err != nil {
		return err
	}
	afterKill, afterSilence := median("Drover: kill -9 to the next create call", killed), median("Drover: silence to the next create call", silent)
	lease := median("Kubernetes lease: death to the next holder", theirs)
	fmt.Printf("Drover is %.1f and %.1f times as quick\n", lease.Seconds()/afterKill.Seconds(), lease.Seconds()/afterSilence.Seconds())
	return nil
}

func median(what string, samples []time.Duration) time.Duration {
	slices.Sort(samples)
	middle := samples[len(samples)/2]
	fmt.Printf("%-44s median %.2f s  range %.2f to %.2f s  (%d runs)\n", what, middle.Seconds(), samples[0].Seconds(), samples[len(samples)-1].Seconds(), len(samples))
	return middle
}

// failover makes a pod just after the leader has died, so that only its successor can buy for it.
func failover(ctx context.Context, lab *labtest.Lab, round int, fail func() error) (time.Duration, error) {
	err := until(ctx, func() (bool, error) {
		members, err := lab.Client.Members(ctx)
		return !slices.ContainsFunc(members, func(m api.Member) bool { return m.Trouble != "" }), err
	})
	// The member that was killed last has to list the cluster again.
	if wake.Sleep(ctx, 2*time.Second); err != nil {
		return 0, err
	}
	killed := time.Now()
	if err := fail(); err != nil {
		return 0, err
	}
	// The host port keeps it off the machines of earlier rounds.
	pod := &corev1.Pod{Name: fmt.Sprint("lone-", round), Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "lone", Image: lab.Image, Ports: []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}}},
	}}
	if _, err := lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	var took time.Duration
	err = until(ctx, func() (bool, error) {
		servers, err := remote.Servers.Call(ctx, lab.Lab, remote.None{})
		if len(servers) > 0 {
			took = servers[len(servers)-1].Created.Sub(killed)
		}
		return took > 0, err
	})
	return took, err
}

func until(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done() })
}

// leaseTakeover stops a lease's holder without a release, as kill -9 does, while a standby is waiting.
func leaseTakeover(ctx context.Context, lab *labtest.Lab, round int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	leads := make(chan struct{}, 2)
	contend := func(ctx context.Context, identity string) {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("peer-", round)},
				Client:    lab.Kube.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
			},
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { leads <- struct{}{} }, OnStoppedLeading: func() {}},
		})
	}
	await := func() {
		select {
		case <-leads:
		case <-ctx.Done():
		}
	}
	holding, die := context.WithCancel(ctx)
	go contend(holding, "holder")
	await()
	go contend(ctx, "standby")
	wake.Sleep(ctx, wait.Jitter(3*time.Second, 1))
	die()
	died := time.Now()
	await()
	return time.Since(died), ctx.Err()
}
