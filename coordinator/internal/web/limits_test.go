package web

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALimiterRemembersACallerOnlyWhileItMatters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter("agent", 1, 100)
		allowed := func(caller string) (count int) {
			for l.Allow(caller) == nil {
				count++
			}
			return count
		}
		first := allowed("busy")
		time.Sleep(90 * time.Second)
		if second := allowed("busy"); first != 100 || second != 90 {
			t.Errorf("%d requests passed, and %d after 90 seconds", first, second)
		}
		time.Sleep(101 * time.Second)
		if allowed("other"); len(l.callers) != 1 {
			t.Errorf("%d callers are remembered, want the latest alone", len(l.callers))
		}
	})
}
