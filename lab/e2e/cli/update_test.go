//go:build simulated

package cli_test

import (
	"testing"

	"drover.dev/drover/lab/labtest"
)

func TestAnImageIsRolledOutOnceItsUpdateIsNotCancelled(t *testing.T) {
	fleet := func(budget string) string {
		return `{apiVersion: drover.dev/v1, kind: Fleet, metadata: {name: rolled},
  spec: {account: hetzner, regions: [hel1], size: {count: 1}, disruption: {budget: ` + budget + `}}}`
	}
	labtest.Want(t, lab.Feed(t, "drover apply --dry-run -f -; drover fleets list", fleet("0")), "Fleet rolled would be applied", "No Fleets")
	// A budget of none holds the update where it starts.
	lab.Feed(t, "drover apply -f -; timeout 60 sh -c 'until drover machines list | grep -q Ready; do sleep 0.2; done'", fleet("0"))
	t.Cleanup(func() { lab.Sh(t, "drover fleets delete rolled --yes") })
	const update = "drover fleets update rolled --yes "
	labtest.Want(t, refused(t, update+"--image misspelt", ""), "misspelt")
	labtest.Want(t, lab.Sh(t, update+"--image ubuntu-22.04 --no-wait"), "Running, 0 of 1", "on image ubuntu-22.04")
	labtest.Want(t, refused(t, "drover apply -f -", fleet("1")), "--cancel")
	labtest.Want(t, lab.Sh(t, update+"--cancel"), "Cancelled, 0 of 1")
	lab.Feed(t, "drover apply -f -", fleet("1"))
	labtest.Want(t, lab.Sh(t, update+"--image ubuntu-22.04"), "Done, 1 of 1")
	labtest.Want(t, lab.Sh(t, "drover machines list -o json"), `"image": "ubuntu-22.04"`)
}
