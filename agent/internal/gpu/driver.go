package gpu

import (
	_ "embed"
	"os"
)

// Runtime is the program with which containerd gives containers their cards.
const Runtime = "/usr/bin/nvidia-container-runtime"

// InstallScript installs whichever of the driver and the container toolkit is missing. It runs in the root directory.
//
//go:embed install.sh
var InstallScript string

// HasRuntime reports whether the container toolkit is installed.
func HasRuntime() bool { return exists(Runtime) }

// HasDriver reports whether the driver is loaded.
func HasDriver() bool { return exists("/proc/driver/nvidia/version") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
