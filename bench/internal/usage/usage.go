// Package usage reads what a process takes of the machine.
package usage

import (
	"errors"
	"time"

	"github.com/prometheus/procfs"
)

// Reading is a process at one moment. Memory is the resident set, in MiB.
type Reading struct {
	At               time.Time
	CPUSeconds       float64
	Memory, MostEver float64
	// Written counts bytes, to sockets and to files.
	Written float64
}

// Of reads a process.
func Of(pid int) (Reading, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Reading{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	traffic, trafficErr := process.IO()
	return Reading{
		At: time.Now(), CPUSeconds: stat.CPUTime(), Written: float64(traffic.WChar),
		Memory: float64(status.VmRSS) / (1 << 20), MostEver: float64(status.VmHWM) / (1 << 20),
	}, errors.Join(statErr, statusErr, trafficErr)
}

// CoresSince returns how many cores were in use, on average, after an earlier reading.
func (r Reading) CoresSince(earlier Reading) float64 {
	return (r.CPUSeconds - earlier.CPUSeconds) / r.At.Sub(earlier.At).Seconds()
}
