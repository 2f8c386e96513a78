package doctor

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/deploy"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// The trial is stored with the purchase, so that whoever leads sees it through to the machine's deletion.
const trials store.Table[string, api.Trial] = "doctor"

const latest = "latest"

// podTime is how long after Ready the pod may take to run its tests.
const podTime = 3 * time.Minute

// trialTaint keeps the cluster's own pods off a machine that is about to be deleted.
var trialTaint = api.Taint{Key: "drover.dev/doctor", Effect: corev1.TaintEffectNoSchedule}

// Start buys a Fleet's cheapest machine for a trial.
func (d *Doctor) Start(ctx context.Context, r api.TrialRequest) error {
	if host, port, err := net.SplitHostPort(r.Egress); err != nil || host == "" || port == "" || strings.HasPrefix(host, "-") {
		return api.Invalid("egress", "%q is not a host and port: write one such as registry.k8s.io:443", r.Egress)
	}
	if r.Image == "" || strings.ContainsAny(r.Image, " \t\n") {
		return api.Invalid("image", "%q is not an image: name a busybox", r.Image)
	}
	if err := d.View.Trouble(); err != nil {
		return api.Errorf(http.StatusConflict, "nothing is bought, because %v", err)
	}
	return d.Store.Update(ctx, func(tx *store.Tx) error {
		if last := trials.Get(tx.State, latest); last != nil && !last.Done {
			return api.Errorf(http.StatusConflict, "the live check on machine %s has not ended: wait for that", last.Machine)
		}
		cheapest, err := d.cheapest(tx.State, r.Fleet)
		if err != nil {
			return err
		}
		if cheapest.Offer.HourlyCost > r.MaxHourlyCost {
			return api.Errorf(http.StatusConflict, "the price has gone up: run the check again")
		}
		m, err := purchase.NewBuyer(tx, time.Now()).Buy(purchase.Order{Fleet: cheapest.Fleet, Offer: cheapest.Offer, Reason: "drover doctor --live"})
		if err != nil {
			return api.Errorf(http.StatusConflict, "cannot buy a machine: %v", err)
		}
		records.EditMachine(tx, m, func(m *api.Machine) { m.Template.Taints = append(m.Template.Taints, trialTaint) })
		trials.Put(tx, latest, &api.Trial{TrialRequest: r, Machine: m.Name, MachineID: m.ID, Findings: []api.Finding{}})
		return nil
	})
}

// Stop ends the trial early.
func (d *Doctor) Stop(ctx context.Context) error {
	r := report{check: "join"}
	r.warn("Run it again.", "the live check was stopped")
	return d.conclude(ctx, r.findings)
}

func machineOf(s *store.State, trial *api.Trial) *api.Machine {
	if m := records.Machines.Get(s, trial.Machine); m != nil && m.ID == trial.MachineID {
		return m
	}
	return nil
}

// conclude records the findings together with the intent to delete the machine.
func (d *Doctor) conclude(ctx context.Context, findings []api.Finding) error {
	return d.Store.Update(ctx, func(tx *store.Tx) error {
		trial, now := trials.Get(tx.State, latest), time.Now()
		if trial == nil || trial.Tested {
			return nil
		}
		trials.Edit(tx, latest, func(t *api.Trial) { t.Findings, t.Tested = findings, true })
		if m := machineOf(tx.State, trial); m != nil {
			records.EditMachine(tx, m, func(m *api.Machine) {
				lifecycle.Remove(m, api.Removal{Reason: "the live check is over", DrainBy: now}, now)
			})
		}
		return nil
	})
}

// Run sees a trial through.
func (d *Doctor) Run(ctx context.Context) {
	wake.Loop(ctx, time.Hour, func(ctx context.Context) {
		for trial := trials.Get(d.Store.State(), latest); trial != nil && !trial.Done; trial = trials.Get(d.Store.State(), latest) {
			if err := d.advance(ctx, trial); err != nil && ctx.Err() == nil {
				slog.Warn("the live check will try again", "error", err)
			}
			if !wake.Sleep(ctx, time.Second) {
				return
			}
		}
	}, &d.Store.Changed)
}

func (d *Doctor) advance(ctx context.Context, trial *api.Trial) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m := machineOf(d.Store.State(), trial)
	if !trial.Tested {
		if findings := d.observe(ctx, trial, m); findings != nil {
			return d.conclude(context.WithoutCancel(ctx), findings)
		}
		return nil
	}
	err := d.View.Client.CoreV1().Pods(deploy.DoctorNamespace).Delete(ctx, string(trial.Machine), *metav1.NewDeleteOptions(0))
	if err != nil && !apierrors.IsNotFound(err) {
		slog.Debug("the live check's pod goes with its Node", "error", err)
	}
	if m != nil && !m.Phase.Gone() {
		return nil
	}
	return d.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		trials.Edit(tx, latest, func(t *api.Trial) { t.Done = true })
		return nil
	})
}

// observe returns the findings, or nil while the trial goes on.
func (d *Doctor) observe(ctx context.Context, trial *api.Trial, m *api.Machine) []api.Finding {
	join, now := report{check: "join"}, time.Now()
	fix := "See `drover machines describe " + string(trial.Machine) + "`, and \"A machine does not join\" in docs/troubleshooting.md."
	switch {
	case m == nil:
		join.fail(fix, "machine %s is gone", trial.Machine)
	case m.Removal != nil:
		join.fail(fix, "machine %s was removed: %s", m.Name, m.Removal.Reason)
	case m.Phase.Starting() && now.After(m.JoinBy):
		agent := d.Presence.Of(m.ID, now)
		join.fail(fix, "machine %s got no further than %s: %s", m.Name, m.Phase, cmp.Or(agent.Trouble, agent.Error, agent.Activity, "it has not called the coordinator"))
	}
	if join.findings != nil || d.View.NodeOf(m) == nil {
		if m != nil && !m.Phase.Starting() && join.findings == nil && now.After(m.JoinBy) {
			join.fail(fix, "the Node of machine %s is gone", m.Name)
		}
		return join.findings
	}
	// The pod starts with the Node, and so keeps the machine from ever looking idle.
	ready := m.Reached(api.Ready)
	tested := d.test(ctx, trial, m, !ready.IsZero() && now.Sub(ready) > podTime)
	if tested == nil || ready.IsZero() {
		return nil
	}
	join.otherwise("%s in %s was Ready %s after it was ordered", m.InstanceType, m.Zone, ready.Sub(m.Stages[0].At).Round(time.Second))
	return slices.Concat(join.findings, tested)
}
