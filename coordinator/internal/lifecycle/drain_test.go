package lifecycle_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

func edit(r *rig.Rig, m *api.Machine, edit func(*api.Machine)) {
	r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
		records.EditMachine(tx, m, edit)
		return nil
	}))
}

// saveMoney starts the drain that a scale-down would, had it not seen what is in the way.
func saveMoney(r *rig.Rig, m *api.Machine) {
	edit(r, m, func(m *api.Machine) { lifecycle.Remove(m, api.Removal{Reason: "idle", Voluntary: true}, time.Now()) })
}

func remove(r *rig.Rig, name api.MachineName, query string) error {
	_, err := r.Call[api.Machine](http.MethodDelete, "/v1/machines/"+string(name)+query, nil)
	return err
}

func editNode(r *rig.Rig, name api.MachineName, edit func(*corev1.Node)) {
	r.Cluster.Edit("", string(name), edit)
}

func restart(r *rig.Rig) {
	r.Crash()
	r.Start()
}

func TestADrainedMachineStaysCordonedUntilItIsUncordoned(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := r.Busy(1, rig.QuickScaleDown)[0].Name
		r.Must(r.Order(name, "drain"))
		restart(r)
		r.Pass(time.Hour)
		if m := r.Describe(name); m.Phase != api.Ready || !m.Live.Cordoned || m.Live.Pods != 0 || r.Running() != 1 {
			r.Fatalf("want it Ready, cordoned and empty, with its pod elsewhere:\n%s", r.Summary())
		}
		r.ApplyFleet(rig.OnlySmall, func(spec *api.FleetSpec) { spec.ScaleDown.After = new(api.Duration(24 * time.Hour)) })
		r.Must(r.Order(name, "uncordon"))
		if r.Pass(time.Second); r.Describe(name).Live.Cordoned {
			r.Error("it is still cordoned")
		}
	})
}

func TestAnOperatorsDrainWaitsForABudgetAndCanBeCalledOff(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := r.Busy(1)[0].Name
		r.Protect("keep", "web", 1)
		r.Must(r.Order(name, "drain"))
		r.Pass(15 * time.Minute)
		if m := r.Describe(name); m.Phase != api.Draining || !strings.Contains(m.Live.Activity, "keep") {
			r.Fatalf("want a drain that names the budget, got %s: %q", m.Phase, m.Live.Activity)
		}
		r.Must(r.Order(name, "uncordon"))
		if r.Pass(time.Minute); !r.Machines()[0].Settled() || r.Describe(name).Live.Cordoned || len(r.Cluster.Evictions()) > 0 {
			r.Errorf("want it back in service, untouched:\n%s", r.Summary())
		}
	})
}

func TestKubectlAndDroverUndoEachOthersCordon(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := r.Busy(1)[0].Name
		editNode(r, name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
		if r.Pass(time.Minute); !r.Describe(name).Live.Cordoned {
			r.Fatal("kubectl's cordon was lifted unasked")
		}
		r.Must(r.Order(name, "uncordon"))
		if r.Pass(time.Second); r.Describe(name).Live.Cordoned {
			r.Fatal("kubectl's cordon stayed")
		}
		r.Must(r.Order(name, "drain"))
		r.Pass(10 * time.Second)
		editNode(r, name, func(n *corev1.Node) { n.Spec.Unschedulable = false })
		if r.Pass(time.Second); r.Describe(name).Held {
			r.Error("it is still held after kubectl uncordon")
		}
	})
}

// Field case S4.
func TestAPodWithTwoBudgetsIsExplainedAndHoldsUpNoOtherMachine(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		stuck := r.Busy(1, rig.QuickScaleDown)[0]
		r.Deploy("batch", 2, "1500m")
		r.AwaitRunning(3)
		r.Protect("first", "web", 0)
		r.Protect("second", "web", 0)
		saveMoney(r, stuck)
		r.Scale("batch", 0)
		r.Until(3*time.Minute, "the two idle machines to go", func() bool { return len(r.Machines()) == 1 })
		r.Must(r.Order(stuck.Name, "drain"))
		drainer, err := drain.New(r.Cluster.Config())
		r.Must(err)
		minute, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		tries := 0
		if drainer.Run(minute, stuck.Name, false, func(drain.Progress) { tries++ }); tries < 10 || tries > 20 {
			r.Errorf("%d tries in a minute", tries)
		}
		if says := r.Describe(stuck.Name).Live.Activity; !strings.Contains(says, "first and second") {
			r.Errorf("the status names not both budgets: %q", says)
		}
	})
}

// Field case S5.
func TestADrainThatCannotFinishKeepsItsDeadlineThroughAChangeOfLeader(t *testing.T) {
	blocked := func(r *rig.Rig, start func(*api.Machine), deadline time.Duration) api.Machine {
		m := r.Busy(1)[0]
		r.Protect("keep", "web", 1)
		start(m)
		end := time.Now().Add(deadline)
		r.Pass(deadline / 2)
		restart(r)
		if r.Pass(time.Until(end) - time.Second); r.Describe(m.Name).Phase != api.Draining {
			r.Fatalf("the drain ended early:\n%s", r.Summary())
		}
		r.Pass(5 * time.Second)
		return r.Describe(m.Name)
	}
	t.Run("saving money is called off", func(t *testing.T) {
		rig.Run(t, func(r *rig.Rig) {
			m := blocked(r, func(m *api.Machine) { saveMoney(r, m) }, 10*time.Minute)
			if m.Phase != api.Ready || m.Live.Cordoned || m.CalledOff == nil || !strings.Contains(m.CalledOff.Reason, "keep") {
				r.Errorf("want it Ready and open, with the budget named: %+v, %+v", m.Live, m.CalledOff)
			}
		})
	})
	t.Run("an operator's delete goes ahead", func(t *testing.T) {
		rig.Run(t, func(r *rig.Rig) {
			m := blocked(r, func(m *api.Machine) { r.Must(remove(r, m.Name, "")) }, 2*time.Minute)
			if m.Phase != api.Deleted || len(m.Removal.LeftPods) != 1 || !strings.HasPrefix(m.Removal.LeftPods[0], "default/web") {
				r.Errorf("want it Deleted, listing the pod:\n%s", r.Summary())
			}
		})
	})
}

// Field case S6.
func TestAMachineOutlivesItsVolumesDetaching(t *testing.T) {
	for name, detachAfter := range map[string]time.Duration{"in 20 s": 20 * time.Second, "never": lifecycle.DetachTime - time.Second} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				m, hangs := r.Busy(1)[0], name == "never"
				editNode(r, m.Name, func(n *corev1.Node) { n.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "vol-1"}} })
				r.Must(remove(r, m.Name, ""))
				if r.Pass(detachAfter); r.Describe(m.Name).Phase != api.Draining || len(r.Cluster.Evictions()) != 1 {
					r.Fatalf("want it empty and still there:\n%s", r.Summary())
				}
				if !hangs {
					editNode(r, m.Name, func(n *corev1.Node) { n.Status.VolumesAttached = nil })
				}
				r.Pass(5 * time.Second)
				if got := r.Describe(m.Name); got.Phase != api.Deleted || strings.Contains(got.Removal.Warning, "vol-1") != hangs {
					r.Errorf("want it Deleted, with a warning only if the volume hangs:\n%s", r.Summary())
				}
			})
		})
	}
}

func TestLocalDataGoesOnlyWithConsent(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		m := r.Busy(1)[0]
		r.ClaimDisk(m.Name)
		for _, err := range []error{remove(r, m.Name, ""), r.Order(m.Name, "recreate")} {
			if api.StatusOf(err) != http.StatusConflict || !strings.Contains(err.Error(), "default/data") {
				r.Errorf("want a refusal that names the claim, got %v", err)
			}
		}
		saveMoney(r, m)
		if r.Pass(time.Minute); r.Describe(m.Name).Phase != api.Ready {
			r.Fatalf("a volume that was claimed after the decision did not save the machine:\n%s", r.Summary())
		}
		r.Must(remove(r, m.Name, "?deleteLocalData=true"))
		r.AwaitPhase(m.Name, api.Deleted)
	})
}

func TestTheCoordinatorDrainsForAnAgentThatIsGone(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := r.Busy(1)[0].Name
		r.Must(r.Agents.PowerOff(r.Context(), string(name)))
		r.Must(remove(r, name, ""))
		if m := r.AwaitPhase(name, api.Deleted); len(r.Cluster.Evictions()) != 1 || m.Removal.Warning != "" {
			r.Errorf("want its pod evicted in good order:\n%s", r.Summary())
		}
	})
}

func TestOrdersInTheWrongPhaseAreRefused(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := r.Busy(1)[0].Name
		if err := r.Order(name, "resume"); api.StatusOf(err) != http.StatusConflict {
			r.Errorf("resuming a Ready machine: %v", err)
		}
		r.Must(remove(r, name, ""))
		r.AwaitPhase(name, api.Deleted)
		for _, order := range []string{"drain", "uncordon", "suspend", "resume"} {
			if err := r.Order(name, order); api.StatusOf(err) != http.StatusConflict || !strings.Contains(err.Error(), "Deleted") {
				r.Errorf("%s of a Deleted machine: %v", order, err)
			}
			if err := r.Order("nobody", order); api.StatusOf(err) != http.StatusNotFound {
				r.Errorf("%s of an unknown machine: %v", order, err)
			}
		}
	})
}
