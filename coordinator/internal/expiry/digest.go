package expiry

import (
	"fmt"
	"strings"

	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/pkg/api"
)

// digest gathers the machines to which one thing happens at once, so that they make one notification.
type digest struct {
	machines []*api.Machine
	lines    []string
}

func (d *digest) add(m *api.Machine, detail string) {
	d.machines, d.lines = append(d.machines, m), append(d.lines, strings.TrimSuffix(string(m.Name)+": "+detail, ": "))
}

func (p *pass) post(fleet api.FleetName, severity api.Severity, d digest, what, explanation string) {
	const mostNamed = 50
	if len(d.machines) == 0 {
		return
	}
	n := api.Notification{Severity: severity, Fleet: fleet, Subject: fmt.Sprintf("%d machines of Fleet %s: %s", len(d.machines), fleet, what)}
	if len(d.machines) == 1 {
		n.Machine, n.Subject = d.machines[0].Name, fmt.Sprintf("Machine %s: %s", d.machines[0].Name, what)
	}
	if more := len(d.lines) - mostNamed; more > 0 {
		d.lines = append(d.lines[:mostNamed], fmt.Sprintf("and %d more", more))
	}
	n.Message = explanation + "\n\n" + strings.Join(d.lines, "\n")
	notify.Post(p.tx, notify.Key(fmt.Sprint(what, d.machines[0].ID, p.now.UnixNano())), n, p.now)
}
