package main

import (
	"context"
	"errors"
	"fmt"

	"drover.dev/drover/lab/browser"
	"drover.dev/drover/pkg/api"
)

func (b *bench) throughBrowser(ctx context.Context, machines []api.Machine) (err error) {
	page, err := browser.Start(ctx, string(b.Lab.Lab))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, page.Close()) }()
	// show runs a script, and waits until the page has a text.
	show := func(script, text string) error {
		_, err := page.Eval[bool](ctx, fmt.Sprintf(`new Promise((done) => {
			const check = () => document.querySelector("main")?.textContent.includes(%q) && done(true);
			new MutationObserver(check).observe(document.body, {subtree: true, childList: true, characterData: true});
			%s; check();
		})`, text, script))
		return err
	}
	if err := errors.Join(page.Open(ctx, b.Drover.Servers[0]+"/#token="+b.Drover.Token), show("", "Recent decisions")); err != nil {
		return err
	}
	pages := [][2]string{{"", "Recent decisions"}, {"machines", "All phases"}, {"machines/" + string(machines[0].Name), "Overlay paths"}, {"fleets/hetzner", "Scale down"}}
	if err := b.repeat("dashboard: open a page", 10*len(pages), func(i int) error {
		return show(fmt.Sprintf("location.hash = %q", "#/"+pages[i%len(pages)][0]), pages[i%len(pages)][1])
	}); err != nil {
		return err
	}
	return b.repeat("dashboard: from a write to its showing", 20, func(i int) error {
		text := fmt.Sprintf("change %d of %d.", i, b.machines)
		return errors.Join(b.editFleet(ctx, func(spec *api.FleetSpec) { spec.Description = text }), show("", text))
	})
}
