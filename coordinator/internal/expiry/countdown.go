package expiry

import (
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/store"
)

const countdowns store.Table[subject, countdown] = "countdowns"

// leads are how long before an end its warnings come.
var leads = []time.Duration{5 * day, 2 * day, day}

// subject names what a countdown is for.
type subject string

// news is something that is told once.
type news string

const (
	overdueSaid news = "overdue"
	endSaid     news = "ended"
)

// countdown is the way to one end, and what the operator has been told of it.
type countdown struct {
	Subject subject `json:"subject"`
	// Planned and Terms are what the policy says. A change to either starts a new countdown.
	Planned time.Time `json:"planned"`
	Terms   string    `json:"terms,omitempty"`
	Ends    time.Time `json:"ends"`
	// Warned counts the leads that are past.
	Warned int    `json:"warned"`
	Said   []news `json:"said,omitempty"`
}

// span is a length of time that a policy grants.
type span struct {
	from   time.Time
	length time.Duration
	// notice is the least warning that is given, even if the policy was set so late that its span is over.
	notice time.Duration
}

// countdown returns the countdown to the end of a span.
func (p *pass) countdown(s subject, granted span, terms string) *countdown {
	p.kept[s] = true
	planned := granted.from.Add(granted.length)
	if c := countdowns.Get(p.tx.State, s); c != nil && c.Planned.Equal(planned) && c.Terms == terms {
		return c
	}
	c := &countdown{Subject: s, Planned: planned, Terms: terms, Ends: planned}
	if granted.length > 0 && p.now.Sub(granted.from) < time.Minute {
		// A span that has only just begun gets no warning that is longer than itself.
		c.Warned = len(slices.DeleteFunc(slices.Clone(leads), func(lead time.Duration) bool { return lead < granted.length }))
	} else if earliest := p.now.Add(min(granted.notice, granted.length)); earliest.After(planned) {
		c.Ends = earliest
	}
	countdowns.Put(p.tx, s, c)
	return c
}

// warns reports whether a warning is due, and records it as given. Warnings that were missed merge into one.
func (p *pass) warns(c *countdown) bool {
	past := 0
	for _, lead := range leads {
		if c.Ends.Sub(p.now) <= lead {
			past++
		}
	}
	if past <= c.Warned || !p.now.Before(c.Ends) {
		return false
	}
	countdowns.Edit(p.tx, c.Subject, func(c *countdown) { c.Warned = past })
	return true
}

// once reports whether something is yet to be told, and records it as told.
func (p *pass) once(c *countdown, n news) bool {
	if slices.Contains(c.Said, n) {
		return false
	}
	countdowns.Edit(p.tx, c.Subject, func(c *countdown) { c.Said = append(c.Said, n) })
	return true
}

func (p *pass) dropUnusedCountdowns() {
	for _, c := range countdowns.All(p.tx.State) {
		if !p.kept[c.Subject] {
			countdowns.Delete(p.tx, c.Subject)
		}
	}
}
