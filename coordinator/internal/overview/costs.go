package overview

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// costs has a point for each step in which the cost changed, under the step's start.
const costs store.Table[string, api.CostPoint] = "costs"

const (
	costStep = 5 * time.Minute
	keepFor  = 31 * 24 * time.Hour
	// mostPoints is more than a chart has pixels for.
	mostPoints = 400
)

func costNow(state *store.State, now time.Time) api.CostPoint {
	point := api.CostPoint{At: now, ByFleet: map[api.FleetName]api.Money{}, ByProvider: map[api.Provider]api.Money{}}
	for _, m := range records.Running(state) {
		if !m.SelfManaged() {
			point.ByFleet[m.Fleet] += m.HourlyCost
			point.ByProvider[m.Provider] += m.HourlyCost
		}
	}
	return point
}

func keyOf(at time.Time) string { return at.UTC().Truncate(costStep).Format(time.RFC3339) }

// RecordCosts keeps the history of the cost. It runs on the leader, and writes only when the cost has changed.
func (s *Service) RecordCosts(ctx context.Context) {
	wake.Loop(ctx, costStep, func(ctx context.Context) {
		if !wake.Sleep(ctx, 5*time.Second) {
			return
		}
		if err := s.Store.Update(ctx, recordCost); err != nil && ctx.Err() == nil {
			slog.Warn("cannot record the cost", "error", err)
		}
	}, &s.Store.Changed)
}

func recordCost(tx *store.Tx) error {
	point, history := costNow(tx.State, time.Now()), costs.All(tx.State)
	last := &api.CostPoint{}
	if len(history) > 0 {
		last = history[len(history)-1]
	}
	if maps.Equal(last.ByFleet, point.ByFleet) {
		return nil
	}
	// The newest of the old points stays, because it says what the cost was when the kept time began.
	for i := 1; i < len(history) && point.At.Sub(history[i].At) > keepFor; i++ {
		costs.Delete(tx, keyOf(history[i-1].At))
	}
	costs.Put(tx, keyOf(point.At), &point)
	return nil
}

func costsSince(state *store.State, since, now time.Time) []api.CostPoint {
	history := costs.All(state)
	first, _ := slices.BinarySearchFunc(history, since, func(p *api.CostPoint, at time.Time) int { return p.At.Compare(at) })
	history = history[max(first-1, 0):]
	var points []api.CostPoint
	for group := range slices.Chunk(history, len(history)/mostPoints+1) {
		points = append(points, *group[len(group)-1])
	}
	return append(points, costNow(state, now))
}
