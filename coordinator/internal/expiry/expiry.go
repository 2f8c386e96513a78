// Package expiry ends machines' lifetimes and Fleets' terms, and warns before it does.
package expiry

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	day = 24 * time.Hour
	// retryAfter is how long a machine is left alone once its ending has been called off.
	retryAfter = 30 * time.Minute
)

// Controller runs on the leader.
type Controller struct {
	Store *store.Store
	View  *kube.View
	Guard *disruption.Guard
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	wake.Loop(ctx, 10*time.Second, func(ctx context.Context) {
		err := c.Store.Update(ctx, func(tx *store.Tx) error {
			p := &pass{Controller: c, tx: tx, now: time.Now(), kept: map[subject]bool{}}
			for _, f := range records.Fleets.All(tx.State) {
				p.fleet(f)
			}
			p.dropUnusedCountdowns()
			return nil
		})
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot record the end of a lifetime", "error", err)
		}
	}, &c.Store.Changed)
}

type pass struct {
	*Controller
	tx   *store.Tx
	now  time.Time
	kept map[subject]bool
}

func (p *pass) fleet(f *api.Fleet) {
	if f.Deleting() || f.Spec.Lifetime == nil && f.Spec.End == nil {
		return
	}
	var machines []*api.Machine
	for _, m := range records.Living(p.tx.State) {
		if m.Fleet == f.Metadata.Name {
			machines = append(machines, m)
		}
	}
	if f.Spec.End != nil {
		p.term(f, machines)
	}
	if f.Spec.Lifetime != nil && !f.Ended(p.now) {
		p.lifetimes(f, machines)
	}
}

var endings = map[api.Ending]string{api.EndDelete: "deleted", api.EndSuspend: "suspended", api.EndReplace: "replaced"}

// Next returns when a running machine's lifetime or its Fleet ends and what is then done, or the zero time.
func Next(s *store.State, m *api.Machine) (at time.Time, done string) {
	c, f := countdowns.Get(s, lifetimeOf(m)), records.Fleets.Get(s, m.Fleet)
	switch {
	case f == nil || !m.Phase.Running():
	case c != nil && f.Spec.Lifetime != nil && (f.Spec.End == nil || c.Ends.Before(f.Spec.End.At())):
		return c.Ends, endings[f.Spec.Lifetime.Then] + " at the end of its lifetime"
	case f.Spec.End != nil:
		return f.Spec.End.At(), "suspended on its Fleet's end date"
	}
	return time.Time{}, ""
}

func lifetimeOf(m *api.Machine) subject { return subject("lifetime/" + m.ID) }

func (p *pass) lifetimes(f *api.Fleet, machines []*api.Machine) {
	policy, name := f.Spec.Lifetime, f.Metadata.Name
	allowed, _ := disruption.Allowed(p.tx.State, f, p.now)
	var warned, ended, overdue digest
	for _, m := range machines {
		if !m.Phase.Running() {
			continue
		}
		c := p.countdown(lifetimeOf(m), span{m.Started(), policy.After.Std(), day}, string(policy.Then))
		if p.warns(c) {
			warned.add(m, "at "+stamp(c.Ends))
		}
		if p.now.Before(c.Ends) || !m.Settled() || p.View.Trouble() != nil {
			continue
		}
		why := p.Guard.WhyNotDelete(m.Name)
		if policy.Then == api.EndSuspend {
			why = p.Guard.WhyNotDrain(m.Name)
		}
		if why == "" && m.CalledOff != nil && p.now.Sub(m.CalledOff.At) < retryAfter {
			why = m.CalledOff.Reason
		}
		if why == "" && allowed > 0 {
			if why = p.endLifetime(m, policy); why == "" {
				allowed--
				ended.add(m, "")
			}
		}
		if why != "" && p.once(c, overdueSaid) {
			overdue.add(m, why)
		}
	}
	done := endings[policy.Then]
	p.post(name, api.SeverityWarning, warned, "will be "+done, fmt.Sprintf("Fleet %s gives its machines a lifetime of %s. To keep them, change spec.lifetime.", name, policy.After))
	p.post(name, api.SeverityInfo, ended, "being "+done, fmt.Sprintf("The lifetime of %s is over.", policy.After))
	p.post(name, api.SeverityWarning, overdue, "overdue", fmt.Sprintf("The lifetime is over, but Drover cannot have them %s by itself yet. It keeps trying.", done))
}

// endLifetime returns why it could not.
func (p *pass) endLifetime(m *api.Machine, policy *api.Lifetime) (why string) {
	reason := fmt.Sprintf("its lifetime of %s is over", policy.After)
	records.EditMachine(p.tx, m, func(m *api.Machine) {
		switch policy.Then {
		case api.EndDelete:
			lifecycle.Remove(m, api.Removal{Reason: reason, Voluntary: true}, p.now)
		case api.EndReplace:
			lifecycle.Renew(m, api.ForLifetime, reason, true, p.now)
		case api.EndSuspend:
			if err := lifecycle.Suspend(m, reason, true, p.now); err != nil {
				why = err.Error()
			}
		}
	})
	return why
}

// term warns of a Fleet's end, suspends its machines then, and deletes their snapshots after the retention.
func (p *pass) term(f *api.Fleet, machines []*api.Machine) {
	name, end := f.Metadata.Name, f.Spec.End
	c := p.countdown(subject("end/"+name), span{from: end.At()}, "")
	tell := func(severity api.Severity, headline, message string) {
		key := notify.Key(fmt.Sprint("end/", name, c.Ends.Unix(), p.now.Unix()))
		notify.Post(p.tx, key, api.Notification{Severity: severity, Fleet: name, Subject: headline, Message: message}, p.now)
	}
	if p.warns(c) {
		tell(api.SeverityWarning, fmt.Sprintf("Fleet %s ends at %s", name, stamp(end.At())),
			"Its machines will then be suspended, and nothing will be bought. To keep it running, extend spec.end.date.")
	}
	if !f.Ended(p.now) {
		return
	}
	if p.once(c, endSaid) {
		tell(api.SeverityWarning, fmt.Sprintf("Fleet %s has ended", name), fmt.Sprintf(
			"Its machines are being suspended, and their snapshots are kept for %s. Extend spec.end.date, and `drover machines resume` brings them back.", end.Retention))
	}
	var warned, deleted digest
	for _, m := range machines {
		switch {
		case m.Phase == api.Suspended:
			p.retain(m, end, &warned, &deleted)
		case m.Phase == api.Ready && p.View.Trouble() == nil && (m.CalledOff == nil || m.CalledOff.At.Before(end.At()) || p.now.Sub(m.CalledOff.At) >= retryAfter):
			records.EditMachine(p.tx, m, func(m *api.Machine) {
				_ = lifecycle.Suspend(m, "its Fleet has ended", false, p.now) // what stands in the way passes, and the next pass tries again
			})
		}
	}
	p.post(name, api.SeverityWarning, warned, "will be deleted for good", "The Fleet has ended, and the retention of the snapshots is running out. To keep the data, extend spec.end.date or spec.end.retention.")
	p.post(name, api.SeverityWarning, deleted, "being deleted for good", fmt.Sprintf("The snapshots were kept for %s after the Fleet's end.", end.Retention))
}

func (p *pass) retain(m *api.Machine, end *api.End, warned, deleted *digest) {
	from := end.At()
	if m.Suspension.At.After(from) {
		from = m.Suspension.At
	}
	c := p.countdown(subject("retention/"+m.ID), span{from, end.Retention.Std(), leads[0]}, "")
	if p.warns(c) {
		warned.add(m, "at "+stamp(c.Ends))
	}
	if !p.now.Before(c.Ends) {
		deleted.add(m, "")
		records.EditMachine(p.tx, m, func(m *api.Machine) {
			lifecycle.Remove(m, api.Removal{Reason: "the retention of its snapshot is over"}, p.now)
		})
	}
}

func stamp(t time.Time) string { return t.Format("2006-01-02 15:04 MST") }
