//go:build real

package operator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/browser"
	"drover.dev/drover/lab/labtest"
)

type page struct {
	*testing.T
	*browser.Browser
}

func open(t *testing.T, fragment string) page {
	t.Helper()
	p := page{t, labtest.Must(browser.Start(t.Context(), t.TempDir()))(t)}
	t.Cleanup(func() { labtest.Check(t, p.Close()) })
	labtest.Check(t, p.Resize(t.Context(), 1400, 1000))
	p.visit(fragment)
	return p
}

func (p page) visit(fragment string) {
	labtest.Check(p.T, p.Open(p.Context(), lab.Drover.Servers[0]+"/#"+fragment))
}

func (p page) holds(expression string) bool {
	return labtest.Must(p.Eval[bool](p.Context(), "Boolean("+expression+")"))(p.T)
}

// shows waits for texts, and fails on any script error or policy violation so far.
func (p page) shows(texts ...string) {
	p.Helper()
	p.showsWithin(20*time.Second, texts...)
}

func (p page) showsWithin(patience time.Duration, texts ...string) {
	p.Helper()
	labtest.Eventually(p.T, patience, func() error {
		if faults := labtest.Must(p.Faults(p.Context()))(p.T); len(faults) > 0 {
			p.Fatal(faults)
		}
		shown := labtest.Must(p.Eval[string](p.Context(), "document.body.innerText"))(p.T)
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("%q is not on the page:\n%s", text, shown)
			}
		}
		return nil
	})
}

func control(within, text string) string {
	return fmt.Sprintf("%s//*[self::button or self::a][normalize-space()=%q]", within, text)
}

func (p page) press(text string) {
	p.Helper()
	labtest.Check(p.T, p.Click(p.Context(), control("//main", text)))
}
func (p page) confirm(verb string) {
	p.Helper()
	labtest.Check(p.T, p.Click(p.Context(), control("//dialog", verb)))
}

func (p page) fill(name, keys string) {
	p.Helper()
	input := fmt.Sprintf("//input[@name=%q]", name)
	labtest.Check(p.T, p.Clear(p.Context(), input))
	labtest.Check(p.T, p.Type(p.Context(), input, keys))
}

// look checks that the page fits, and with SCREENSHOTS set to a directory, saves it there.
func (p page) look(name string, width, height int) {
	p.Helper()
	labtest.Check(p.T, p.Resize(p.Context(), width, height))
	if !p.holds("document.documentElement.scrollWidth <= innerWidth") {
		p.Errorf("%s is wider than %d pixels", name, width)
	}
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		labtest.Check(p.T, os.WriteFile(filepath.Join(dir, name+".png"), labtest.Must(p.Screenshot(p.Context()))(p.T), 0o600)) //nolint:gosec // the developer's own choice
	}
	labtest.Check(p.T, p.Resize(p.Context(), 1400, 1000))
}

func TestAnAdministratorManagesFleetsInTheDashboard(t *testing.T) {
	p := open(t, "")
	p.fill("token", "wrong"+browser.Enter)
	p.shows("not valid")
	p.fill("token", lab.Drover.Token+browser.Enter)
	p.shows("Overview", "hetzner")
	if p.holds("document.cookie") {
		t.Error("scripts can read the session's cookie")
	}

	p.visit("/fleets")
	p.press("New Fleet")
	const markup = `<img src=x onerror="document.title='run'">`
	p.fill("metadata.name", "batch")
	p.fill("spec.description", markup)
	p.press("Add a rule")
	p.fill("spec.schedules.0.name", "mornings")
	p.fill("spec.schedules.0.count", "0")
	p.holds(`(input => (input.value = "2099-01-01T08:00", input.oninput()))(document.querySelector("[type=datetime-local]"))`)
	p.fill("spec.regions", "helsinki"+browser.Enter)
	p.shows(`does not offer "helsinki"`)
	if !p.holds(`document.activeElement.name === "spec.regions"`) {
		t.Error("the wrong field does not have the focus")
	}
	p.look("fleet-form", 1400, 1100)
	p.fill("spec.regions", "fsn1"+browser.Enter)
	p.shows(markup, "mornings", "1 Jan 2099", "0 of 10")
	p.press("Edit")
	p.fill("spec.limits.machines", "4"+browser.Enter)
	p.shows("0 of 4", "mornings")
	p.press("Pause")
	p.shows("Paused")
	p.look("fleet", 1400, 1000)
	p.press("Delete")
	p.confirm("Delete")
	p.shows("What may be bought")
	labtest.Eventually(t, time.Minute, func() error {
		if fleets, err := lab.Client.Fleets(t.Context()); len(fleets) != 1 {
			return fmt.Errorf("%d Fleets: %w", len(fleets), err)
		}
		return nil
	})

	p.visit("/")
	p.press("Pause autoscaling")
	p.shows("Autoscaling is paused")
	p.press("Resume autoscaling")
	p.shows("Pause autoscaling")
}

func TestTheDashboardFollowsMachinesLive(t *testing.T) {
	p := open(t, "token="+lab.Drover.Token)
	p.shows("Overview")
	if p.holds(`location.href.includes("token")`) {
		t.Error("the token stays in the address")
	}
	machine := worker(t)
	lab.Sh(t, `kubectl run huge --image "$DROVER_LAB_IMAGE" --override-type strategic --overrides '{"spec":{"containers":[{"name":"huge","resources":{"requests":{"cpu":"500"}}}]}}'`)
	p.shows("Bought "+machine, "default/huge", "€7.30", "of 1.9 cores")
	p.look("overview", 1400, 1000)
	p.look("overview-phone", 390, 1500)
	lab.Sh(t, "kubectl delete pod huge")

	p.visit("/machines")
	p.shows(machine, "control-plane")
	p.look("machines", 1400, 500)
	p.look("machines-phone", 390, 700)
	labtest.Check(t, p.Type(t.Context(), "//input[@type='search']", "no such thing"))
	p.shows("No machine matches")
	p.press("Clear filters")
	p.press("Add your own")
	p.confirm("Create join command")
	p.shows("drover-agent join --server")
	p.confirm("Close")

	p.press(machine)
	p.showsWithin(time.Minute, "Bootstrapped", "cx23", "v1.34", "default/web", "MemoryPressure", "drover.dev/fleet", "NodeReady", "Working set", "Containers", "direct")
	labtest.Check(t, p.Click(t.Context(), "//button[@title='Light or dark']"))
	p.look("machine-dark", 1400, 2700)
	p.look("machine-phone", 390, 1500)
	p.press("Drain")
	p.confirm("Drain")
	p.shows("Cordoned")
	p.press("Delete")
	p.confirm("Delete")
	p.showsWithin(time.Minute, "Deleted")
	if p.holds(`performance.getEntriesByType("resource").some((entry) => !entry.name.startsWith(location.origin))`) {
		t.Error("the page loaded something from another host")
	}
}

func TestAViewerCannotAct(t *testing.T) {
	p := open(t, "token="+lab.Sh(t, "drover access create guest --role viewer"))
	p.shows("guest · viewer", "hetzner")
	for _, path := range []string{"/machines", "/fleets/hetzner", "/notifications"} {
		p.visit(path)
		p.shows(map[string]string{"/machines": "control-plane", "/fleets/hetzner": "Scale down", "/notifications": "Notifications"}[path])
		if p.holds(`document.querySelector("main button")`) {
			t.Errorf("%s offers a viewer a button", path)
		}
	}
	if !p.holds(`await fetch("/v1/fleets/hetzner", {method: "DELETE"}).then((reply) => reply.status === 403)`) {
		t.Error("a viewer's delete was not refused")
	}
	labtest.Check(t, p.Click(t.Context(), "//button[@title='Sign out']"))
	p.shows("Sign in to Drover")
}
