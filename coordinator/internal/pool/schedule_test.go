package pool

import (
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func daily(name string, start api.WallTime, count int) api.ScheduleRule {
	return api.ScheduleRule{Name: name, Repeat: api.Daily, Start: start, TimeZone: "Europe/Berlin", Count: &count}
}

func fleetWith(size api.Size, rules ...api.ScheduleRule) *api.Fleet {
	return &api.Fleet{Metadata: api.FleetMeta{Name: "pool"}, Spec: api.FleetSpec{Size: size, Schedules: rules}}
}

func inTransaction(t *testing.T, test func(*store.Tx)) {
	t.Helper()
	st, err := store.OpenInMemory()
	if err == nil {
		t.Cleanup(func() { _ = st.Close() })
		err = st.CatchUp(t.Context())
	}
	if err == nil {
		err = st.Update(t.Context(), func(tx *store.Tx) error { test(tx); return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
}

// L6.
func TestARuleRunsOnceOnTheDaysThatTheClocksChange(t *testing.T) {
	for _, tc := range []struct{ day, want string }{
		{"2027-03-28T00:00:00+01:00", "2027-03-28T03:00:00+02:00"},
		{"2027-10-31T00:00:00+02:00", "2027-10-31T02:30:00+02:00"},
	} {
		inTransaction(t, func(tx *store.Tx) {
			f, start := fleetWith(api.Size{}, daily("night", "2027-01-01T02:30", 3)), at(t, tc.day)
			Reschedule(tx, nil, f, start)
			for now := start; now.Sub(start) < 23*time.Hour; now = now.Add(time.Minute) {
				RunRules(tx, f, now)
			}
			rule := Schedules(tx.State, "pool")[0]
			if len(rule.Results) != 1 || !rule.Results[0].At.Equal(at(t, tc.want)) {
				t.Errorf("results = %+v, want one at %s", rule.Results, tc.want)
			}
			if got := rule.NextRun.In(f.Spec.Schedules[0].TimeZone.Location()).Format("15:04"); got != "02:30" {
				t.Errorf("the next run is at %s", got)
			}
		})
	}
}

func TestOfRulesThatWereMissedTheLatestHolds(t *testing.T) {
	inTransaction(t, func(tx *store.Tx) {
		f := fleetWith(api.Size{Count: new(1)}, daily("evening", "2027-01-01T18:00", 0), daily("morning", "2027-01-01T08:00", 5))
		Reschedule(tx, nil, f, at(t, "2027-02-01T00:00:00Z"))
		RunRules(tx, f, at(t, "2027-02-03T12:00:00Z"))
		rules := Schedules(tx.State, "pool")
		if got := BoundsOf(tx.State, f); got != (Bounds{5, 5}) || rules[0].Results[0].Applied || !rules[1].Results[0].Applied {
			t.Errorf("bounds = %v after %+v", got, rules)
		}
		for day := range 30 {
			RunRules(tx, f, at(t, "2027-02-04T12:00:00Z").AddDate(0, 0, day))
		}
		if results := Schedules(tx.State, "pool")[1].Results; len(results) != 20 || !results[0].Due.Equal(at(t, "2027-03-05T07:00:00Z")) {
			t.Errorf("want the last 20 results, newest first, got %+v", results)
		}
	})
}

func TestWhatARuleSetOutlastsOtherEdits(t *testing.T) {
	size, rule, other := api.Size{Min: new(1), Max: new(9)}, daily("morning", "2027-01-01T08:00", 5), daily("other", "2027-01-01T20:00", 2)
	for _, tc := range []struct {
		name string
		next *api.Fleet
		want Bounds
	}{
		{"another rule is added", fleetWith(size, other, rule), Bounds{5, 9}},
		{"the maximum is changed", fleetWith(api.Size{Min: new(1), Max: new(7)}, rule), Bounds{5, 7}},
		{"the minimum is changed", fleetWith(api.Size{Min: new(2), Max: new(9)}, rule), Bounds{2, 9}},
		{"the rule is removed", fleetWith(size, other), Bounds{1, 9}},
	} {
		inTransaction(t, func(tx *store.Tx) {
			f, noon := fleetWith(size, rule), at(t, "2027-02-01T12:00:00Z")
			Reschedule(tx, nil, f, at(t, "2027-02-01T00:00:00Z"))
			RunRules(tx, f, noon)
			Reschedule(tx, f, tc.next, noon)
			if RunRules(tx, tc.next, noon); BoundsOf(tx.State, tc.next) != tc.want {
				t.Errorf("%s: bounds = %v, want %v", tc.name, BoundsOf(tx.State, tc.next), tc.want)
			}
		})
	}
}
