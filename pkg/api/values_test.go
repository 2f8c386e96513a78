package api_test

import (
	"encoding/json"
	"testing"
	"time"

	"drover.dev/drover/pkg/api"
)

func TestMoneyAddsUpExactly(t *testing.T) {
	var prices []api.Money
	if err := json.Unmarshal([]byte(`[0.1, "0.2", 0.0000004]`), &prices); err != nil {
		t.Fatal(err)
	}
	if sum, _ := json.Marshal(prices[0] + prices[1] + prices[2]); string(sum) != "0.3000004" {
		t.Errorf("sum = %s", sum)
	}
	for _, text := range []string{"NaN", "Inf", "1e30", "1,5", ""} {
		if amount, err := api.ParseMoney(text); err == nil {
			t.Errorf("%q was read as %s", text, amount)
		}
	}
}

func TestDurationsReadAndWriteAsPeopleDo(t *testing.T) {
	for text, want := range map[string]time.Duration{"10s": 10 * time.Second, "10m": 10 * time.Minute, "1h30m": 90 * time.Minute, "2h": 2 * time.Hour} {
		var d api.Duration
		if err := d.UnmarshalText([]byte(text)); err != nil || d.Std() != want || d.String() != text {
			t.Errorf("%s was read as %v and written as %s: %v", text, d.Std(), d, err)
		}
	}
	var week api.Duration
	if err := week.UnmarshalText([]byte("7d")); err != nil || week.Std() != 7*24*time.Hour {
		t.Errorf("7d was read as %v: %v", week.Std(), err)
	}
}
