package scaledown_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

func only(types ...api.InstanceType) func(*api.FleetSpec) {
	return func(s *api.FleetSpec) { s.InstanceTypes = types }
}

func thresholdOnly(s *api.FleetSpec) { s.ScaleDown.Consolidate = new(false) }

// grow gives the Fleet so many machines of one type, which stay until it is applied again.
func grow(r *rig.Rig, machines int, t api.InstanceType) {
	r.Helper()
	r.ApplyFleet(only(t), rig.FixedCount(machines))
	r.AwaitSize(machines)
}

func why(r *rig.Rig, m *api.Machine) api.MachineVerdict {
	r.Helper()
	return r.MustCall[api.MachineVerdict](http.MethodGet, "/v1/machines/"+string(m.Name)+"/why", nil)
}

func wantKept(r *rig.Rig, machines int, because string) {
	r.Helper()
	r.Pass(5 * time.Minute)
	if len(r.Machines(api.Ready)) != machines || len(r.Cluster.Evictions()) > 0 {
		r.Fatalf("want %d machines kept and no eviction, got %v:\n%s", machines, r.Cluster.Evictions(), r.Summary())
	}
	if v := why(r, r.Machines()[0]); !strings.Contains(v.Reason, because) || !v.GoesAt.IsZero() {
		r.Errorf("why says %+v, want %q and no time", v, because)
	}
}

func TestAnUnderusedMachineGoesOnceItsPodsFitElsewhere(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 2, "cx33")
		r.Deploy("web", 2, "1")
		r.AwaitRunning(2)
		start := time.Now()
		r.ApplyFleet(only("cx33"), func(s *api.FleetSpec) { s.ScaleDown.UsePaidTime = new(false) })
		r.Pass(5 * time.Minute)
		if v := why(r, r.Machines()[0]); v.GoesAt.Sub(start).Round(time.Minute) != 10*time.Minute || v.Requested != 26 {
			r.Errorf("why says %+v, want 26%% and 10 minutes from %s", v, start)
		}
		if r.Pass(4*time.Minute + 50*time.Second); len(r.Machines(api.Ready)) != 2 {
			r.Fatalf("a machine went early:\n%s", r.Summary())
		}
		r.Pass(time.Minute)
		if len(r.Machines()) != 1 || r.Running() != 2 || len(r.Cluster.Evictions()) != 1 || r.Cloud.Stats().Created != 2 {
			r.Errorf("want one machine left, after one eviction and no purchase:\n%s", r.Summary())
		}
	})
}

func TestTheThresholdDecidesWhenConsolidationIsOff(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 2, "cx33")
		r.Deploy("web", 2, "1")
		r.AwaitRunning(2)
		r.ApplyFleet(rig.QuickScaleDown, thresholdOnly, func(s *api.FleetSpec) { s.ScaleDown.Threshold = new(25) })
		wantKept(r, 2, "25% of it or more")
		r.ApplyFleet(rig.QuickScaleDown, thresholdOnly, func(s *api.FleetSpec) { s.ScaleDown.Threshold = new(26) })
		r.AwaitSize(1)
	})
}

func TestABurstOfLoadRestartsTheClock(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx23")
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown)
		for range 5 {
			r.Deploy("job", 1, "1500m")
			r.Pass(3 * time.Second)
			r.Scale("job", 0)
			r.Pass(50 * time.Second)
		}
		if len(r.Machines(api.Ready)) != 1 || r.Cloud.Stats().Created != 1 {
			r.Fatalf("the machine did not last:\n%s", r.Summary())
		}
		r.AwaitSize(0)
	})
}

func TestYoungPodsOnAWellUsedMachineGetTimeToEnd(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "ccx13")
		r.Deploy("job", 1, "1500m")
		r.AwaitRunning(1)
		made := time.Now()
		r.ApplyFleet(rig.QuickScaleDown)
		r.Pass(170 * time.Second)
		if v := why(r, r.Machines()[0]); len(r.Machines()) != 1 || !strings.Contains(v.Reason, "young") || v.GoesAt.Sub(made).Round(time.Minute) != 3*time.Minute {
			r.Fatalf("why says %+v, want it kept for 3 minutes from %s:\n%s", v, made, r.Summary())
		}
		r.Until(time.Minute, "the move to a cheaper machine", func() bool { return len(r.Cluster.Evictions()) == 1 })
	})
}

func TestAnOversizedMachineIsReplacedBeforeItIsDrained(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx53")
		r.Deploy("web", 2, "500m")
		r.AwaitRunning(2)
		r.ApplyFleet(rig.QuickScaleDown)
		r.Until(5*time.Minute, "an eviction", func() bool { return len(r.Cluster.Evictions()) > 0 })
		if ready := r.Machines(api.Ready); len(ready) != 1 || ready[0].InstanceType != "cx23" {
			r.Fatalf("want a cx23 Ready at the first eviction:\n%s", r.Summary())
		}
		r.AwaitSize(1)
		if r.Running() != 2 || r.Cloud.Stats().Created != 2 {
			r.Errorf("want both pods running after one purchase:\n%s", r.Summary())
		}
	})
}

func TestAMachineThatWasUnderusedBeforeItsPodsCameIsStillReplaced(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx53")
		r.ApplyFleet(rig.QuickScaleDown)
		r.Pass(30 * time.Second)
		r.Deploy("web", 1, "500m")
		r.Until(2*time.Minute, "the replacement", func() bool { return len(r.Machines(api.Deleted)) == 1 })
	})
}

func TestSeveralMachinesBecomeFewerCheaperOnesWithinABudgetOfOne(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 4, "cx23")
		r.Deploy("web", 4, "1800m")
		r.AwaitRunning(4)
		r.ApplyFleet(rig.QuickScaleDown)
		for end := time.Now().Add(15 * time.Minute); time.Now().Before(end); r.Pass(time.Second) {
			if outgoing := slices.DeleteFunc(r.Machines(), func(m *api.Machine) bool { return !m.Outgoing() }); len(outgoing) > 1 {
				r.Fatalf("%d machines are disrupted at once:\n%s", len(outgoing), r.Summary())
			}
		}
		if cost := r.Status().HourlyCost.Float(); cost > 0.0321 || r.Running() != 4 || len(r.Cluster.Evictions()) != 4 {
			r.Errorf("the bill went from 0.04 to %v with evictions %v, want 0.032 or less and each pod evicted once:\n%s", cost, r.Cluster.Evictions(), r.Summary())
		}
	})
}

func TestNoPodIsEvictedOntoAMachineThatGoesNext(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 10, "cx53")
		r.Deploy("web", 30, "1900m")
		r.AwaitRunning(30)
		before := map[string]bool{}
		for _, pod := range r.Cluster.All[corev1.Pod]() {
			before["default/"+pod.Name] = true
		}
		r.ApplyFleet(rig.QuickScaleDown, func(s *api.FleetSpec) { s.Limits.Machines = new(50) })
		r.Pass(20 * time.Minute)
		if twice := slices.DeleteFunc(r.Cluster.Evictions(), func(name string) bool { return before[name] }); len(twice) > 0 {
			r.Errorf("successors were evicted: %v", twice)
		}
		if cost := r.Status().HourlyCost.Float(); cost > 0.31 || r.Running() != 30 {
			r.Errorf("the bill went from 0.55 to %v, want 0.31 or less:\n%s", cost, r.Summary())
		}
		for _, node := range r.Cluster.All[corev1.Node]() {
			if len(node.Spec.Taints) > 0 {
				r.Errorf("%s is left with %v", node.Name, node.Spec.Taints)
			}
		}
	})
}

func TestAFenceThatALeaderLeftBehindIsLifted(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx23")
		r.Crash()
		r.Cluster.Edit("", string(r.Machines()[0].Name), func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{api.FenceTaint} })
		r.Start()
		r.Until(5*time.Second, "the taint to go", func() bool { return len(r.Cluster.All[corev1.Node]()[0].Spec.Taints) == 0 })
	})
}

func TestAConsolidationSurvivesACrashAtAnyStep(t *testing.T) {
	for steps, crashed := 1, true; crashed && !t.Failed(); steps += 2 {
		rig.Run(t, func(r *rig.Rig) {
			grow(r, 1, "cx53")
			r.Deploy("web", 2, "500m")
			r.AwaitRunning(2)
			r.ApplyFleet(rig.QuickScaleDown)
			happened := r.CrashAfter(steps)
			r.Until(5*time.Minute, "a crash or the end", func() bool { return r.Down() || len(r.Machines(api.Deleted)) == 1 })
			if crashed = happened(); crashed {
				r.Crash()
				r.Start()
			}
			r.Until(10*time.Minute, "one small machine with both pods", func() bool {
				servers := r.Cloud.Servers()
				return len(servers) == 1 && servers[0].Type == "cx23" && r.Running() == 2
			})
			if made, evicted := r.Cloud.Stats().Created, len(r.Cluster.Evictions()); made != 2 || evicted != 2 {
				r.Errorf("crash after %d steps: %d servers made and %d evictions, want 2 and 2", steps, made, evicted)
			}
		})
	}
}

// S2.
func TestAProtectedPodThatArrivesAtTheLastSecondCallsTheRemovalOff(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx23")
		name := r.Machines()[0].Name
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown)
		r.Cluster.PutBeforeCordon(&corev1.Pod{
			Namespace: "default", Name: "job", Annotations: map[string]string{api.AnnotationDoNotDisrupt: "true"},
			Spec: corev1.PodSpec{NodeName: string(name)},
		})
		wantKept(r, 1, "default/job is annotated "+api.AnnotationDoNotDisrupt)
		if node := r.Cluster.All[corev1.Node]()[0]; node.Spec.Unschedulable || len(node.Spec.Taints) > 0 || r.Machines()[0].CalledOff == nil {
			r.Errorf("want the removal called off and the node open, got %+v", node.Spec)
		}
	})
}

// S3.
func TestALoneReplicasBudgetKeepsItsMachine(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 1, "cx53")
		r.Deploy("web", 1, "500m")
		r.Protect("web-budget", "web", 1)
		r.AwaitRunning(1)
		r.ApplyFleet(rig.QuickScaleDown)
		wantKept(r, 1, "default/web-budget")
		if r.Machines()[0].Reached(api.Draining) != (time.Time{}) || r.Cloud.Stats().Created != 1 {
			r.Errorf("a removal was begun:\n%s", r.Summary())
		}
		if notes := r.FleetStatus().Notes; len(notes) != 1 || !strings.Contains(notes[0], "default/web-budget") {
			r.Errorf("the status says %q, want the budget named", notes)
		}
		r.Protect("web-budget", "web", 0)
		r.Until(5*time.Minute, "the move once the budget allows it", func() bool { return len(r.Machines(api.Deleted)) == 1 })
	})
}

func TestWhatKeepsAMachine(t *testing.T) {
	pod := func(r *rig.Rig, annotations map[string]string) {
		r.Cluster.Put(&corev1.Pod{
			Namespace: "default", Name: "job", Annotations: annotations,
			Spec: corev1.PodSpec{NodeName: string(r.Machines()[0].Name)},
		})
	}
	for because, arrange := range map[string]func(*rig.Rig){
		"no controller":               func(r *rig.Rig) { pod(r, nil) },
		"local PersistentVolume data": func(r *rig.Rig) { r.ClaimDisk(r.Machines()[0].Name) },
		"is paused":                   func(r *rig.Rig) { r.MustCall[api.Fleet](http.MethodPost, "/v1/fleets/pool/pause", nil) },
		"Kubernetes API":              func(r *rig.Rig) { r.Cluster.SetDown(true) },
		"minimum of 1":                func(r *rig.Rig) { r.ApplyFleet(rig.QuickScaleDown, func(s *api.FleetSpec) { s.Size.Min = new(1) }) },
		"budget of Fleet pool is 0": func(r *rig.Rig) {
			r.ApplyFleet(rig.QuickScaleDown, func(s *api.FleetSpec) { s.Disruption.Budget = "0" })
		},
		"two PodDisruptionBudgets, a and b": func(r *rig.Rig) {
			r.Deploy("web", 1, "100m")
			r.Protect("a", "web", 0)
			r.Protect("b", "web", 0)
		},
		"Node is annotated": func(r *rig.Rig) {
			r.Cluster.Edit("", string(r.Machines()[0].Name), func(node *corev1.Node) {
				node.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "true"}
			})
		},
	} {
		t.Run(because, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				grow(r, 1, "cx53")
				r.ApplyFleet(rig.QuickScaleDown)
				arrange(r)
				wantKept(r, 1, because)
			})
		})
	}
}

func TestWhyNamesTheAddOnThatKeepsTheLastMachine(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown)
		r.Deploy("coredns", 1, "100m", func(p *corev1.PodTemplateSpec) { p.Spec.PriorityClassName = "system-cluster-critical" })
		r.AwaitRunning(1)
		wantKept(r, 1, "fit on no other machine")
		if got := why(r, r.Machines()[0]).AddOns; !slices.Equal(got, []string{"default/coredns"}) {
			r.Errorf("add-ons = %v", got)
		}
		r.Deploy("web", 1, "100m")
		r.AwaitRunning(2)
		if got := why(r, r.Machines()[0]).AddOns; got != nil {
			r.Errorf("add-ons = %v beside a user's pod", got)
		}
	})
}

// S7.
func TestThePaidHourIsUsed(t *testing.T) {
	for _, tc := range []struct {
		name             string
		billedPer        time.Duration
		reused           bool
		there, goneAfter time.Duration
	}{
		{"an idle machine goes shortly before its hour ends", time.Hour, false, 54 * time.Minute, 59 * time.Minute},
		{"a pod at minute 40 reuses it", time.Hour, true, 70 * time.Minute, 0},
		{"one billed by the second goes after the idle delay", time.Second, false, 24 * time.Minute, 26 * time.Minute},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				r.ApplyFleet(rig.OnlySmall)
				r.Deploy("web", 1, "1")
				r.AwaitRunning(1)
				m := r.Machines()[0]
				if m.BilledPer.Std() != time.Hour {
					r.Fatalf("Hetzner's machine is billed per %s", m.BilledPer)
				}
				r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
					records.EditMachine(tx, m, func(m *api.Machine) { m.BilledPer = api.Duration(tc.billedPer) })
					return nil
				}))
				until := func(d time.Duration) { r.Pass(time.Until(m.Server.CreatedAt.Add(d))) }
				until(15 * time.Minute)
				r.Scale("web", 0)
				if tc.reused {
					until(40 * time.Minute)
					r.Scale("web", 1)
				}
				if until(tc.there); len(r.Machines(api.Ready)) != 1 || r.Cloud.Stats().Created != 1 {
					r.Fatalf("at %s, want the first machine still there:\n%s", tc.there, r.Summary())
				}
				if until(tc.goneAfter); !tc.reused && len(r.Cloud.Servers()) != 0 {
					r.Errorf("at %s, want it gone:\n%s", tc.goneAfter, r.Summary())
				}
			})
		})
	}
}

func TestRemovalsWaitForAWindowAndStayWithinTheBudget(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		grow(r, 8, "cx23")
		opens := time.Now().Add(20 * time.Minute).Truncate(time.Minute)
		r.ApplyFleet(rig.QuickScaleDown, func(s *api.FleetSpec) {
			s.Disruption = api.Disruption{Budget: "3", Windows: []api.Window{{Start: opens.UTC().Format("15:04"), Duration: api.Duration(time.Hour)}}}
		})
		r.Pass(time.Until(opens) - time.Second)
		if v := why(r, r.Machines()[0]); len(r.Machines(api.Ready)) != 8 || !v.GoesAt.Equal(opens) {
			r.Fatalf("before the window, why says %+v:\n%s", v, r.Summary())
		}
		most := 0
		for end := opens.Add(time.Minute); len(r.Machines()) > 0 && time.Now().Before(end); r.Pass(20 * time.Millisecond) {
			most = max(most, len(r.Machines(api.Draining, api.Deleting)))
		}
		if most != 3 || len(r.Machines()) > 0 {
			r.Errorf("at most %d went at once, want 3, and all gone:\n%s", most, r.Summary())
		}
	})
}

func TestASupplementGoesFirst(t *testing.T) {
	for name, shrink := range map[string]func(*api.FleetSpec){
		"when autoscaling": func(s *api.FleetSpec) { s.Size.Min = new(3) },
		"at a lower count": rig.FixedCount(3),
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				grow(r, 4, "cx23")
				supplement := r.Machines()[2]
				r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
					records.EditMachine(tx, supplement, func(m *api.Machine) { m.Supplement = true })
					return nil
				}))
				r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown, shrink)
				r.AwaitSize(3)
				if gone := r.Machines(api.Deleted); len(gone) != 1 || gone[0].Name != supplement.Name {
					r.Errorf("want %s gone:\n%s", supplement.Name, r.Summary())
				}
			})
		})
	}
}
