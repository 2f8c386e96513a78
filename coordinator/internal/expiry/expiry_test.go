package expiry

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/store"
)

func TestWhenWarningsCome(t *testing.T) {
	st, err := store.OpenInMemory()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	if err := st.CatchUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		name        string
		age, length time.Duration
		// Both are in hours from the start.
		warnings []int
		end      int
	}{
		{"a week", 0, 7 * day, []int{48, 120, 144}, 168},
		{"three days have no five-day warning", 0, 3 * day, []int{24, 48}, 72},
		{"an hour has none", 0, time.Hour, nil, 1},
		{"a lifetime that is set late merges the warnings that it missed", 5*day + 12*time.Hour, 7 * day, []int{0, 12}, 36},
		{"a lifetime that is over when it is set still gives a day", 30 * day, 7 * day, []int{0}, 24},
	} {
		var warnings []int
		var ends time.Time
		err := st.Update(t.Context(), func(tx *store.Tx) error {
			for hour := range 200 {
				p := &pass{tx: tx, now: start.Add(time.Duration(hour) * time.Hour), kept: map[subject]bool{}}
				c := p.countdown(subject(tc.name), span{start.Add(-tc.age), tc.length, day}, "")
				if ends = c.Ends; p.warns(c) {
					warnings = append(warnings, hour)
				}
			}
			return nil
		})
		if got := fmt.Sprint(ends.Sub(start).Hours()); err != nil || !slices.Equal(warnings, tc.warnings) || got != fmt.Sprint(tc.end) {
			t.Errorf("%s: warnings at %v and the end at %s (%v), want %v and %d", tc.name, warnings, got, err, tc.warnings, tc.end)
		}
	}
}
