package commands

import (
	"context"
	"strings"
	"time"

	"drover.dev/drover/pkg/api"
)

// progress tells of each stage that machines reach while a command waits.
type progress struct {
	*call
	start time.Time
	told  map[api.MachineID]told
}

type told struct {
	until  time.Time
	detail string
}

func newProgress(c *call) *progress {
	return &progress{call: c, start: time.Now(), told: map[api.MachineID]told{}}
}

func (p *progress) tell(machines ...api.Machine) {
	for _, m := range machines {
		last, known := p.told[m.ID]
		if !known && m.Phase.Gone() && m.Since().Before(p.start) {
			continue
		}
		for i, stage := range m.Stages {
			if known && stage.At.After(last.until) || !known && i == len(m.Stages)-1 {
				p.say("%6.1fs  %s  %s", time.Since(p.start).Seconds(), m.Name, stage.Phase)
			}
		}
		detail := strings.Trim(m.Live.Activity+": "+m.Live.Error, ": ")
		if detail != "" && detail != last.detail {
			p.say("%6.1fs  %s    %s", time.Since(p.start).Seconds(), m.Name, detail)
		}
		p.told[m.ID] = told{until: m.Since(), detail: detail}
	}
}

// follow tells of machines' progress until all are where they should be, and returns them as they then are.
func (c *call) follow(ctx context.Context, machines []api.Machine, arrived func(*api.Machine) bool) ([]api.Machine, error) {
	p := newProgress(c)
	p.tell(machines...)
	if c.flag("no-wait") {
		return machines, nil
	}
	return machines, c.Watch(ctx, func() (bool, error) {
		all := true
		for i := range machines {
			if arrived(&machines[i]) {
				continue
			}
			latest, err := c.Machine(ctx, machines[i].Name)
			if err != nil {
				return false, err
			}
			machines[i], all = latest, all && arrived(&latest)
			p.tell(latest)
			if latest.Replacement == nil {
				continue
			}
			for _, name := range latest.Replacement.By {
				// Only for the telling, so a successor that cannot be read is passed over.
				if next, err := c.Machine(ctx, name); err == nil {
					p.tell(next)
				}
			}
		}
		return all, nil
	})
}
