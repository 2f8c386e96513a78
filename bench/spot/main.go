// Command spot measures how soon a spot notice leads to the replacement's create call, and what a Service's clients see
// of a reclaim.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/command"
	"drover.dev/drover/pkg/notice"
	"drover.dev/drover/pkg/wake"
)

// shortNotice is the least that either cloud gives.
const shortNotice = 30 * time.Second

func main() {
	var rounds int
	latency := &cobra.Command{Use: "latency", RunE: func(cmd *cobra.Command, _ []string) error {
		clouds := []api.Provider{api.AWS, api.GCP}
		return labtest.With(cmd.Context(), remote.Options{Simulated: true, Clouds: clouds}, func(lab *labtest.Lab) (err error) {
			for _, cloud := range clouds {
				err = errors.Join(err, noticeToCreate(cmd.Context(), lab, cloud, rounds))
			}
			return err
		})
	}}
	latency.Flags().IntVar(&rounds, "rounds", 7, "how often to measure on each cloud")
	root := &cobra.Command{Use: "spot"}
	root.AddCommand(latency, &cobra.Command{Use: "service", RunE: func(cmd *cobra.Command, _ []string) error {
		return labtest.With(cmd.Context(), remote.Options{Clouds: []api.Provider{api.AWS}}, func(lab *labtest.Lab) error { return service(cmd.Context(), lab) })
	}})
	os.Exit(command.Run(root))
}

// reclaim gives notice to the machine of an app's first pod, and returns it and how long its replacement's create call took to come.
func reclaim(ctx context.Context, lab *labtest.Lab, app string) (name string, took time.Duration, err error) {
	if name, err = lab.Try("kubectl get pods -l app="+app+" -o jsonpath='{.items[0].spec.nodeName}'", ""); err != nil {
		return name, 0, err
	}
	// Any moment in the agent's polling is as likely as another.
	wake.Sleep(ctx, rand.N(notice.Interval)) //nolint:gosec // no secret
	given := time.Now()
	if _, err := remote.Reclaim.Call(ctx, lab.Lab, remote.Reclamation{Name: name, Notice: shortNotice}); err != nil {
		return name, 0, err
	}
	if _, err := lab.Try(fmt.Sprintf("kubectl wait --for=delete node/%s --timeout 2m; kubectl rollout status deployment %s --timeout 2m", name, app), ""); err != nil {
		return name, 0, err
	}
	servers, err := remote.Servers.Call(ctx, lab.Lab, remote.None{})
	servers = slices.DeleteFunc(servers, func(s emulator.Server) bool { return s.Created.Before(given) })
	if err != nil || len(servers) != 1 {
		return name, 0, errors.Join(fmt.Errorf("%d servers were bought in the place of %s", len(servers), name), err)
	}
	return name, servers[0].Created.Sub(given), nil
}

const lonePod = `kubectl create deployment %[1]s --image %[2]s --replicas 0
kubectl patch deployment %[1]s -p '{"spec": {"replicas": 1, "template": {"spec": {"nodeSelector": {"drover.dev/fleet": "%[1]s"}}}}}'
kubectl rollout status deployment %[1]s --timeout 1m`

func noticeToCreate(ctx context.Context, lab *labtest.Lab, cloud api.Provider, rounds int) error {
	if _, err := lab.Try(fmt.Sprintf(lonePod, cloud, lab.Image), ""); err != nil {
		return err
	}
	var samples []time.Duration
	for range max(rounds, 1) {
		_, took, err := reclaim(ctx, lab, string(cloud))
		if err != nil {
			return err
		}
		samples = append(samples, took.Round(time.Millisecond))
	}
	slices.Sort(samples)
	fmt.Printf("%s: notice to create call: median %s, range %s to %s (%d runs)\n", cloud, samples[len(samples)/2], samples[0], samples[len(samples)-1], len(samples))
	return nil
}

func service(ctx context.Context, lab *labtest.Lab) error {
	stop, err := lab.Load(ctx, string(api.AWS))
	if err != nil {
		return err
	}
	start := time.Now()
	name, took, reclaimErr := reclaim(ctx, lab, "steady")
	lasted := time.Since(start)
	answers, err := stop()
	if err := errors.Join(reclaimErr, err); err != nil {
		return err
	}
	fmt.Printf("reclaim of %s with %s of notice: create call after %s, all replicas moved after %s\n", name, shortNotice, took.Round(time.Millisecond), lasted.Round(time.Second))
	fmt.Printf("%d requests served, %d failed %q\n", answers.Served, len(answers.Failed), answers.Failed)
	return nil
}
