//go:build card

package gpu

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// This needs a host with a card, its driver and the agent's package.
func TestReadingsAgreeWithNvidiaSMI(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "nvidia-smi", "--format=csv,noheader,nounits",
		"--query-gpu=uuid,name,pci.device_id,memory.total,temperature.gpu,power.draw").Output()
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(strings.NewReader(string(out)))
	reader.TrimLeadingSpace = true
	rows, _ := reader.ReadAll()
	devices, err := Sample(t.Context())
	if err != nil || len(rows) == 0 || len(devices) != len(rows) {
		t.Fatalf("got %v, %v; nvidia-smi says %s", devices, err, out)
	}
	for i, d := range devices {
		if got, want := fmt.Sprintf("%s,%s,0x%04X10DE,%d", d.UUID, d.Name, d.PCIID, *d.MemoryBytes>>20), strings.Join(rows[i][:4], ","); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for column, got := range map[int]float64{4: *d.Celsius, 5: *d.Watts} {
			if want, _ := strconv.ParseFloat(rows[i][column], 64); math.Abs(got-want) > want/4 {
				t.Errorf("column %d: got %v, want about %v", column, got, want)
			}
		}
	}
	cards := Detect(t.Context())
	if cards.Count != len(rows) || cards.Model == "" || !strings.Contains(strings.ReplaceAll(strings.ToLower(rows[0][1]), " ", "-"), cards.Model) {
		t.Errorf("the labels would be %+v for %s", cards, out)
	}
	t.Logf("NVML: %+v; the PCI bus: %+v; nvidia-smi: %s", cards, sumUp(onBus(os.DirFS("/sys/bus/pci/devices"))), out)
}
