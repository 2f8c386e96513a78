package gpu

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// PCIID is the device half of a card's PCI ID.
type PCIID uint16

// Cards is a host's cards in the words of the clouds' price lists. Model is empty when it is unknown or they differ.
type Cards struct {
	Count int
	Model string
	// MemoryGiB is that of the smallest card.
	MemoryGiB int
}

type model struct {
	name string
	gib  int
}

// models gives nominal sizes, so that a card's labels are the same with and without a driver, and with ECC on.
var models = map[PCIID]model{
	0x1db1: {"v100", 16}, 0x1db4: {"v100", 16}, 0x1db5: {"v100", 32}, 0x1db6: {"v100", 32},
	0x1eb8: {"t4", 16}, 0x1eb4: {"t4g", 16},
	0x20b0: {"a100", 40}, 0x20f1: {"a100", 40}, 0x20b2: {"a100", 80}, 0x20b5: {"a100", 80},
	0x20b7: {"a30", 24}, 0x2235: {"a40", 48}, 0x2236: {"a10", 24}, 0x2237: {"a10g", 24},
	0x27b8: {"l4", 24}, 0x26b5: {"l40", 48}, 0x26b9: {"l40s", 48},
	0x2330: {"h100", 80}, 0x2331: {"h100", 80}, 0x2321: {"h100", 94}, 0x2335: {"h200", 141},
	0x2204: {"rtx-3090", 24}, 0x2684: {"rtx-4090", 24},
	0x26b1: {"rtx-6000-ada", 48}, 0x27b0: {"rtx-4000-sff-ada", 20},
}

var (
	nameWords = regexp.MustCompile(`[a-z0-9]+`)
	// nameNoise is the brand, the board's form and its memory.
	nameNoise = regexp.MustCompile(`^(nvidia|tesla|geforce|generation|pcie|nvl|sxm\d*|hbm\w*|\d+gb)$`)
)

func (d Device) model() model {
	if known, found := models[d.PCIID]; found {
		return known
	}
	var m model
	for _, word := range nameWords.FindAllString(strings.ToLower(d.Name), -1) {
		if !nameNoise.MatchString(word) {
			m.name = strings.TrimPrefix(m.name+"-"+word, "-")
		}
	}
	if d.MemoryBytes != nil {
		m.gib = int((*d.MemoryBytes + 1<<30 - 1) >> 30) //nolint:gosec // 34 bits are left
	}
	return m
}

func sumUp(devices []Device) (cards Cards) {
	for i, device := range devices {
		m := device.model()
		if i == 0 {
			cards = Cards{Count: len(devices), Model: m.name, MemoryGiB: m.gib}
		}
		if cards.MemoryGiB = min(cards.MemoryGiB, m.gib); m.name != cards.Model {
			cards.Model = ""
		}
	}
	return cards
}

// onBus lists the cards among sysfs's PCI devices. NVIDIA's audio functions and switches are of other classes.
func onBus(bus fs.FS) (devices []Device) {
	const nvidia, display = 0x10de, 0x03
	slots, _ := fs.ReadDir(bus, ".") // not every host has a PCI bus
	for _, slot := range slots {
		number := func(name string) (n uint32) {
			text, _ := fs.ReadFile(bus, slot.Name()+"/"+name)
			_, _ = fmt.Sscanf(string(text), "0x%x", &n) // 0 is no vendor, class or card
			return n
		}
		if number("vendor") == nvidia && number("class")>>16 == display {
			devices = append(devices, Device{Index: len(devices), PCIID: PCIID(number("device") & 0xffff)})
		}
	}
	return devices
}
