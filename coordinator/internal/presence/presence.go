// Package presence remembers which agents are connected and what they last said. None of it is stored.
package presence

import (
	"sync"
	"time"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// gap is how long an agent may take between two polls and still count as connected.
const gap = 10 * time.Second

// Agent is what is known of one machine's agent.
type Agent struct {
	Connected bool
	agentapi.Report
	// Trouble is why the coordinator's own last step for the machine failed.
	Trouble string
}

type entry struct {
	Agent
	polls    int
	lastSeen time.Time
}

// Board holds every agent's presence. The zero value is ready to use.
type Board struct {
	Changed wake.Signal
	// Progressed leaves out the routine reports of Ready machines, which all come again after a failover and every ten minutes.
	Progressed wake.Signal

	mu     sync.Mutex
	agents map[api.MachineID]entry
}

func (b *Board) edit(id api.MachineID, edit func(*entry)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.agents == nil {
		b.agents = map[api.MachineID]entry{}
	}
	e := b.agents[id]
	edit(&e)
	b.agents[id] = e
}

// Polling marks an agent as connected until done is called.
func (b *Board) Polling(id api.MachineID) (done func()) {
	b.edit(id, func(e *entry) { e.polls++ })
	return func() { b.edit(id, func(e *entry) { e.polls, e.lastSeen = max(e.polls-1, 0), time.Now() }) }
}

// Report replaces an agent's last report.
func (b *Board) Report(m *api.Machine, report agentapi.Report) {
	b.edit(m.ID, func(e *entry) { e.Report = report })
	b.Changed.Notify()
	if m.Phase != api.Ready || report.Drain != nil || report.Notice != nil {
		b.Progressed.Notify()
	}
}

// SetTrouble records why a step for the machine failed, or with "" that it no longer does.
func (b *Board) SetTrouble(id api.MachineID, trouble string) {
	b.edit(id, func(e *entry) { e.Trouble = trouble })
	b.Changed.Notify()
}

// Of returns what is known of a machine's agent.
func (b *Board) Of(id api.MachineID, now time.Time) Agent {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.agents[id]
	e.Connected = e.polls > 0 || now.Sub(e.lastSeen) < gap
	return e.Agent
}

// Forget drops a machine whose record has gone.
func (b *Board) Forget(id api.MachineID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.agents, id)
}
