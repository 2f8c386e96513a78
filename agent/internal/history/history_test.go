package history_test

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	"drover.dev/drover/agent/internal/history"
	"drover.dev/drover/pkg/api"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAWeekIsKeptAndNoMore(t *testing.T) {
	var book history.Book
	now := start
	for i := range 9 * 24 * 60 {
		now = start.Add(time.Duration(i) * time.Minute)
		book.Add(map[api.PodName]api.Figures{history.Machine: {At: now, CPU: float32(100 + 200*(i%2))}})
	}
	for period, points := range map[time.Duration]int{time.Hour: 60, 24 * time.Hour: 288, 30 * 24 * time.Hour: 168} {
		if got := len(book.Over(history.Machine, period, now).Points); got != points {
			t.Errorf("%s has %d points, want %d", period, got, points)
		}
	}
	if mean := book.Over(history.Machine, api.LongestHistory, now).Points[0].CPU; mean < 199.9 || mean > 200.1 {
		t.Errorf("an hour of 100 and 300 has the mean %v", mean)
	}
	var saved bytes.Buffer
	var again history.Book
	if err := book.Save(&saved); err != nil || again.Load(&saved) != nil || !reflect.DeepEqual(again.Over("", time.Hour, now), book.Over("", time.Hour, now)) {
		t.Errorf("the book did not come back whole: %v", err)
	}
}

func TestPodsThatEndedLongestAgoAreForgottenFirst(t *testing.T) {
	var book history.Book
	now := start
	for i := range 2 * history.MaxPods {
		now = now.Add(history.Step)
		book.Add(map[api.PodName]api.Figures{history.Machine: {At: now}, "default/steady": {At: now}, api.PodName(fmt.Sprintf("default/job-%03d", i)): {At: now}})
	}
	pods := book.Over(history.Machine, time.Hour, now).Pods
	if len(pods) != history.MaxPods || pods[0] != "default/job-151" || pods[len(pods)-1] != "default/steady" {
		t.Errorf("remembers %d pods, from %s to %s", len(pods), pods[0], pods[len(pods)-1])
	}
	if latest := book.Latest(); len(latest) != 3 {
		t.Errorf("the latest round has %v", latest)
	}
}
