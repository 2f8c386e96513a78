// Command dashboard measures the API's lists and the dashboard's pages on a cluster of simulated machines.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/lab/browser"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/command"
	"drover.dev/drover/pkg/transport"
	"drover.dev/drover/pkg/wake"
)

func main() {
	var machines int
	root := &cobra.Command{Use: "dashboard", RunE: func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		lab, err := labtest.Start(ctx, remote.Options{Simulated: true})
		if err != nil {
			return err
		}
		return errors.Join(measure(ctx, lab, machines), lab.Down(context.WithoutCancel(ctx)))
	}}
	root.Flags().IntVar(&machines, "machines", 1000, "how many machines to bring up")
	os.Exit(command.Run(root))
}

func repeat(what string, rounds int, step func(round int) error) error {
	samples := make([]time.Duration, rounds)
	for i := range samples {
		start := time.Now()
		if err := step(i); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		samples[i] = time.Since(start).Round(100 * time.Microsecond)
	}
	slices.Sort(samples)
	fmt.Printf("%-52s median %8s  95th percentile %8s\n", what, samples[rounds/2], samples[(rounds*95-1)/100])
	return nil
}

func describe(ctx context.Context, lab *labtest.Lab, count int, description string) error {
	fleet, err := lab.Client.Fleet(ctx, "hetzner")
	if err == nil {
		fleet.Spec.Size.Count, fleet.Spec.Description = &count, description
		_, err = lab.Client.ApplyFleet(ctx, fleet)
	}
	return err
}

func measure(ctx context.Context, lab *labtest.Lab, count int) error {
	start := time.Now()
	if err := describe(ctx, lab, count, ""); err != nil {
		return err
	}
	for ready := 0; ready < count; {
		status, err := lab.Client.Status(ctx)
		if ready = status.Machines[api.Ready]; err != nil || !wake.Sleep(ctx, time.Second) || time.Since(start) > 20*time.Minute {
			return errors.Join(fmt.Errorf("%d machines are Ready", ready), err)
		}
	}
	fmt.Printf("%d machines were Ready after %s\n", count, time.Since(start).Round(time.Second))
	// The controller manager works through new Nodes at 20 a second, on the cores that are being measured.
	wake.Sleep(ctx, time.Duration(count)*75*time.Millisecond)
	machines, machinesErr := lab.Bought(ctx)
	t, transportErr := transport.New(transport.Config{Servers: lab.Drover.Servers, CA: []byte(lab.Drover.CA), Token: lab.Drover.Token})
	if err := errors.Join(machinesErr, transportErr); err != nil {
		return err
	}
	name := string(machines[count/2].Name)
	for _, path := range []string{"status", "overview", "fleets", "machines", "machines?limit=50", "machines?limit=50&search=" + name, "machines/" + name + "/node"} {
		if err := repeat("GET /v1/"+strings.ReplaceAll(path, name, "NAME"), 40, func(int) error {
			body, err := t.Open(ctx, http.MethodGet, "/v1/"+path, nil)
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(io.Discard, body)
			return err
		}); err != nil {
			return err
		}
	}
	if err := repeat("drover machines list", 20, func(int) error { return lab.Command(ctx, "drover machines list").Run() }); err != nil {
		return err
	}
	return inBrowser(ctx, lab, count, name)
}

func inBrowser(ctx context.Context, lab *labtest.Lab, count int, machine string) (err error) {
	b, err := browser.Start(ctx, string(lab.Lab))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	// show runs a script, and waits until the page has a text.
	show := func(script, text string) error {
		_, err := browser.Eval[bool](ctx, b, fmt.Sprintf(`new Promise((done) => {
			const check = () => document.querySelector("main")?.textContent.includes(%q) && done(true);
			new MutationObserver(check).observe(document.body, {subtree: true, childList: true, characterData: true});
			%s; check();
		})`, text, script))
		return err
	}
	if err := errors.Join(b.Open(ctx, lab.Drover.Servers[0]+"/#token="+lab.Drover.Token), show("", "Recent decisions")); err != nil {
		return err
	}
	pages := [][2]string{{"machines", "Next page"}, {"machines/" + machine, "Overlay paths"}, {"", "Recent decisions"}, {"fleets/hetzner", "Scale down"}}
	if err := repeat("dashboard: open a page", 10*len(pages), func(i int) error {
		return show(fmt.Sprintf("location.hash = %q", "#/"+pages[i%len(pages)][0]), pages[i%len(pages)][1])
	}); err != nil {
		return err
	}
	return repeat("dashboard: from a write to its showing", 20, func(i int) error {
		text := fmt.Sprintf("change %d.", i)
		return errors.Join(describe(ctx, lab, count, text), show("", text))
	})
}
