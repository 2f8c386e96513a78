package api_test

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"drover.dev/drover/pkg/api"
)

func scalingFleet(spec string) (f api.Fleet, err error) {
	data, err := yaml.YAMLToJSON([]byte("{apiVersion: drover.dev/v1, kind: Fleet, metadata: {name: a}, spec: {account: a, regions: [hel1], " + spec + "}}"))
	if err == nil {
		err = api.Decode(data, &f)
	}
	if err != nil {
		return f, err
	}
	f.Default()
	return f, f.Validate()
}

func TestScalingSettingsAreRefusedWithTheirField(t *testing.T) {
	const rule = "name: a, repeat: daily, start: 2027-03-01T08:00, timeZone: UTC"
	for spec, want := range map[string]string{
		"size: {count: 2, min: 1}":                    "spec.size.count: a fixed count",
		"size: {count: -1}":                           "spec.size.count: -1 is out of range",
		"size: {count: 99999999999}":                  "spec.size.count",
		"size: {min: 3, max: 2}":                      "spec.size.min: 3 is over the maximum",
		"size: {min: 11}":                             "raise spec.limits.machines",
		"size: {headroom: {pods: 2}}":                 "spec.size.headroom: give the size",
		"scaleDown: {threshold: 0}":                   "spec.scaleDown.threshold",
		"scaleDown: {after: 25h}":                     "spec.scaleDown.after",
		"disruption: {budget: 101%}":                  "spec.disruption.budget",
		"disruption: {budget: [1]}":                   "spec.disruption.budget",
		"disruption: {windows: [{duration: 1h}]}":     "windows[0].start",
		"disruption: {windows: [{days: [Funday]}]}":   "windows[0].days[0]",
		"disruption: {windows: [{timeZone: Local}]}":  "windows[0].timeZone",
		"schedules: [{" + rule + "}]":                 "schedules[0].count: missing",
		"schedules: [{" + rule + ", count: 11}]":      "schedules[0].count: 11 is over the limit",
		"schedules: [{" + rule + "}, {" + rule + "}]": "schedules[1].name",
		"schedules: [{start: 2027-02-30T08:00}]":      "schedules[0].start",
		"schedules: [{timeZone: ../etc/passwd}]":      "schedules[0].timeZone",
		"lifetime: {after: 7d}":                       "spec.lifetime.then",
		"end: {date: 2027-06-30T18:00:00+02:00}":      "put its zone in timeZone",
		"end: {date: 2027-06-30, retention: 1h}":      "spec.end.retention",
	} {
		if _, err := scalingFleet(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestAStatedSizeGetsALimitWithRoomForReplacements(t *testing.T) {
	for spec, want := range map[string]int{
		"size: {}": 10, "size: {count: 3}": 10, "size: {count: 10}": 11, "size: {max: 50}": 55,
		"size: {count: 20}, disruption: {budget: 5}": 25, "size: {count: 3}, limits: {machines: 3}": 3,
	} {
		if f, err := scalingFleet(spec); err != nil || *f.Spec.Limits.Machines != want {
			t.Errorf("%s: limit %d, %v; want %d", spec, *f.Spec.Limits.Machines, err, want)
		}
	}
}

func TestABudgetsShareIsAtLeastOneMachine(t *testing.T) {
	for _, tc := range []struct {
		budget   api.Budget
		of, want int
	}{{"10%", 3, 1}, {"10%", 19, 1}, {"10%", 20, 2}, {"0%", 20, 0}, {"0", 20, 0}, {"4", 2, 4}} {
		if got := tc.budget.Of(tc.of); got != tc.want {
			t.Errorf("%s of %d = %d, want %d", tc.budget, tc.of, got, tc.want)
		}
	}
}

func TestWhenARuleRuns(t *testing.T) {
	for _, tc := range []struct {
		repeat                 api.Repeat
		start, now, last, next string
	}{
		{api.Monthly, "2027-01-31T08:00", "2027-03-01 00:00", "2027-02-28 08:00", "2027-03-31 08:00"},
		{api.Monthly, "2027-01-31T08:00", "2048-03-01 00:00", "2048-02-29 08:00", "2048-03-31 08:00"},
		{api.Weekly, "2027-01-04T08:00", "2027-06-09 00:00", "2027-06-07 08:00", "2027-06-14 08:00"},
		{api.Daily, "2027-01-04T08:00", "2027-01-05 08:00", "2027-01-05 08:00", "2027-01-06 08:00"},
		{api.Daily, "2027-01-04T08:00", "2026-01-05 08:00", "", "2027-01-04 08:00"},
		{api.Once, "2027-01-04", "2027-01-05 08:00", "2027-01-04 00:00", ""},
	} {
		rule := api.ScheduleRule{Repeat: tc.repeat, Start: api.WallTime(tc.start), TimeZone: "America/New_York"}
		last, next := rule.Around(rule.TimeZone.At(api.WallTime(tc.now).Reading()))
		text := func(t time.Time) string { return strings.TrimPrefix(t.Format("2006-01-02 15:04"), "0001-01-01 00:00") }
		if text(last) != tc.last || text(next) != tc.next {
			t.Errorf("%+v: got %s and %s", tc, last, next)
		}
	}
}

func TestAWindowMayRunPastMidnight(t *testing.T) {
	f, err := scalingFleet(`disruption: {windows: [{days: [sat], start: "22:00", duration: 4h, timeZone: Europe/Berlin}]}`)
	if err != nil {
		t.Fatal(err)
	}
	berlin := func(w api.WallTime) time.Time { return api.TimeZone("Europe/Berlin").At(w.Reading()) }
	for now, want := range map[api.WallTime]api.WallTime{
		"2027-01-02T21:59": "2027-01-02T22:00", "2027-01-03T01:59": "2027-01-03T01:59", "2027-01-03T02:00": "2027-01-09T22:00",
	} {
		if got := f.Spec.Disruption.OpensAt(berlin(now)); !got.Equal(berlin(want)) {
			t.Errorf("at %s it opens at %s, want %s", now, got, want)
		}
	}
}
