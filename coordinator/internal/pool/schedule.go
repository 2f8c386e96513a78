package pool

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const keptResults = 20

// schedule is what a Fleet's rules have done and will do.
type schedule struct {
	// Count is what the rule SetBy last set, or nil while the Fleet's own size holds.
	Count *int   `json:"count,omitempty"`
	SetBy string `json:"setBy,omitempty"`
	// Rules are in the order of the Fleet's.
	Rules []api.ScheduleStatus `json:"rules"`
}

// Schedules returns the state of a Fleet's rules.
func Schedules(s *store.State, name api.FleetName) []api.ScheduleStatus {
	if sched := schedules.Get(s, name); sched != nil {
		return sched.Rules
	}
	return nil
}

// Reschedule follows a change to a Fleet. old is nil for a new one. A rule that is new or changed runs from now on. What
// a rule has set holds until that rule is removed, or the operator changes the count or the minimum.
func Reschedule(tx *store.Tx, old, f *api.Fleet, now time.Time) {
	name := f.Metadata.Name
	if len(f.Spec.Schedules) == 0 {
		schedules.Delete(tx, name)
		return
	}
	var next schedule
	was, before := schedules.Get(tx.State, name), map[string]int{}
	if was != nil {
		for i, rule := range was.Rules {
			before[rule.Name] = i
		}
	}
	for _, rule := range f.Spec.Schedules {
		status := api.ScheduleStatus{Name: rule.Name, Results: []api.ScheduleResult{}}
		_, status.NextRun = rule.Around(now)
		if i, known := before[rule.Name]; known {
			if status.Results = was.Rules[i].Results; reflect.DeepEqual(old.Spec.Schedules[i], rule) {
				status.NextRun = was.Rules[i].NextRun
			}
			if a, b := old.Spec.Size, f.Spec.Size; was.SetBy == rule.Name && reflect.DeepEqual(a.Count, b.Count) && reflect.DeepEqual(a.Min, b.Min) {
				next.Count, next.SetBy = was.Count, was.SetBy
			}
		}
		next.Rules = append(next.Rules, status)
	}
	schedules.Put(tx, name, &next)
}

func due(rule api.ScheduleStatus, now time.Time) bool {
	return !rule.NextRun.IsZero() && !rule.NextRun.After(now)
}

// RunRules applies the rules of a Fleet whose time has come, however long ago. Of several, the latest holds.
func RunRules(tx *store.Tx, f *api.Fleet, now time.Time) {
	name := f.Metadata.Name
	if !slices.ContainsFunc(Schedules(tx.State, name), func(rule api.ScheduleStatus) bool { return due(rule, now) }) {
		return
	}
	was, what := BoundsOf(tx.State, f).Min, "minimum"
	if f.Spec.Size.Fixed() {
		what = "count"
	}
	schedules.Edit(tx, name, func(sched *schedule) {
		ran, latest := map[int]time.Time{}, -1
		for i, rule := range f.Spec.Schedules {
			if due(sched.Rules[i], now) {
				if ran[i], sched.Rules[i].NextRun = rule.Around(now); latest < 0 || !ran[i].Before(ran[latest]) {
					latest = i
				}
			}
		}
		sched.Count, sched.SetBy = f.Spec.Schedules[latest].Count, f.Spec.Schedules[latest].Name
		for i, at := range ran {
			result := api.ScheduleResult{Due: at, At: now, Applied: i == latest, Message: "overtaken by rule " + sched.SetBy}
			if result.Applied {
				result.Message = fmt.Sprintf("set the %s from %d to %d", what, was, *sched.Count)
			}
			results := slices.Insert(sched.Rules[i].Results, 0, result)
			sched.Rules[i].Results = results[:min(len(results), keptResults)]
		}
	})
}
