package commands

import (
	"testing"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func TestTopPage(t *testing.T) {
	figures := api.Figures{CPU: 12.6, Memory: 3 << 20, NetworkIn: 2400, CPUReserved: 50, Disk: 7, Pods: 2, Containers: 3, GPU: 80, GPUMemory: 1 << 30}
	silent := api.Reading{Machine: "a", Unavailable: "it is silent"}
	for want, readings := range map[string][]api.Reading{
		"Nothing is running.\n":             nil,
		"No figures for a: it is silent.\n": {silent},
		"POD    CPU  MEMORY  IN     OUT    CPU RESERVED  MEMORY RESERVED  MACHINE\n" +
			"x/web  13m  3Mi     2kB/s  0kB/s  50%           0%               b\n" +
			"No figures for a: it is silent.\n": {silent, {Machine: "b", Pod: "x/web", Figures: figures}},
		"MACHINE  CPU  MEMORY  IN     OUT    CPU RESERVED  MEMORY RESERVED  DISK  PODS  CONTAINERS  GPU\n" +
			"b        13m  3Mi     2kB/s  0kB/s  50%           0%               7%    2     3           80% 1024Mi\n": {{Machine: "b", Figures: figures}},
	} {
		var p show.Page
		if topPage(&p, readings); p.String() != want {
			t.Errorf("got\n%swant\n%s", p.String(), want)
		}
	}
}
