// Package health says how a machine is, from the host alone. It asks the coordinator too, but does not depend on it.
package health

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/util/cert"

	"drover.dev/drover/agent/internal/gpu"
	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/agent/internal/preflight"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// askTime is how long a part may take to answer.
const askTime = 3 * time.Second

// Part is one thing that was looked at.
type Part struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// Fix is empty when the part is well.
	Fix string `json:"fix,omitempty"`
}

// Status is how a machine is.
type Status struct {
	Name api.MachineName `json:"name"`
	// Phase is the last that the coordinator told.
	Phase api.Phase `json:"phase"`
	Parts []Part    `json:"parts"`
}

func (s *Status) add(name, state string, err error, fix string) {
	if err == nil {
		fix = ""
	} else {
		state = err.Error()
	}
	s.Parts = append(s.Parts, Part{Name: name, State: api.Printable(state, 1000), Fix: fix})
}

// Look returns the machine's status. With thorough, it also checks the host as a join does.
func Look(ctx context.Context, dir state.Dir, thorough bool) (Status, error) {
	identity, client, err := dir.Connect()
	if err != nil {
		return Status{}, err
	}
	orders, _, ordersErr := state.OrdersFile.Load(dir)
	troubles, _, troublesErr := state.TroublesFile.Load(dir)
	if err := errors.Join(ordersErr, troublesErr); err != nil {
		return Status{}, err
	}
	s := Status{Name: identity.Name, Phase: api.Provisioned}
	s.unit(ctx, "agent", units.Agent)
	if troubles != "" {
		s.add("work", "", errors.New(troubles), "the agent keeps trying: see `journalctl -u drover-agent`")
	}
	asking, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	terms, unanswered := client.Standing(asking)
	fix := fmt.Sprintf("pods and the overlay carry on meanwhile: check that the coordinator runs, and that this host reaches %v", identity.Servers)
	if api.Permanent(unanswered) {
		fix = "join again with a new token, or run `drover-agent uninstall --force`"
	}
	s.add("coordinator", "connected", unanswered, fix)
	s.certificate("agent certificate", identity.Certificate, "join again with a new token: the machine stays the same")
	peers, err := overlay.Health()
	s.add("overlay", peers, err, "check that the firewall lets WireGuard's UDP port in and out, and see `drover network`")
	d := orders.Desired
	if d == nil {
		return s, nil
	}
	if s.Phase = d.Phase; d.Kubelet != nil {
		s.node(ctx)
	}
	if !thorough {
		return s, nil
	}
	if unanswered != nil {
		terms = rememberedTerms(d)
	}
	host, err := preflight.Inspect(ctx, dir, terms, true)
	for _, finding := range preflight.Findings(host, terms) {
		s.add(string(finding.Check), "", errors.New(finding.Problem), finding.Fix)
	}
	return s, err
}

// rememberedTerms has no clock to compare this host's with.
func rememberedTerms(d *agentapi.Desired) agentapi.Terms {
	terms := agentapi.Terms{Role: api.Adopted, Network: d.Network, Now: time.Now()}
	if d.Kubelet != nil {
		terms.Role, terms.KubeletVersion = api.Worker, d.Kubelet.Software[agentapi.ComponentKubelet]
	}
	return terms
}

func (s *Status) unit(ctx context.Context, name string, unit units.Unit) {
	state, err := units.StateOf(ctx, unit)
	if err == nil && state != units.Active {
		err = errors.New(string(state))
	}
	s.add(name, string(state), err, fmt.Sprintf("see `journalctl -u %s`, and `systemctl start drover-agent`", unit))
}

func (s *Status) certificate(name string, pem []byte, fix string) {
	chain, err := cert.ParseCertsPEM(pem)
	if err != nil {
		s.add(name, "", errors.New("there is none"), fix)
		return
	}
	end := chain[0].NotAfter.UTC().Format(time.DateTime)
	if time.Now().After(chain[0].NotAfter) {
		err = errors.New("expired at " + end)
	}
	s.add(name, "valid until "+end, err, fix)
}

func (s *Status) node(ctx context.Context) {
	s.unit(ctx, "containerd", units.Containerd)
	s.add("kubelet", "healthy", kubeletHealth(ctx), "see `journalctl -u drover-kubelet`")
	credential, _ := os.ReadFile(kubelet.CredentialFile) // a missing one is reported as such
	s.certificate("kubelet certificate", credential, "the agent gets one as soon as it reaches the coordinator")
	cards := gpu.Detect(ctx)
	if cards.Count == 0 {
		return
	}
	var err error
	if !gpu.HasDriver() || !gpu.HasRuntime() {
		err = errors.New("pods cannot use them without NVIDIA's driver and container toolkit")
	}
	s.add("gpus", fmt.Sprintf("%d x %s, %d GiB", cards.Count, cards.Model, cards.MemoryGiB), err, "install both, or join with --install-nvidia-drivers")
}

func kubeletHealth(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:10248/healthz", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
