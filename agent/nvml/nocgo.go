//go:build !cgo

// Command drover-nvml needs cgo, and this build only says so.
package main

import "log"

func main() { log.Fatal("drover-nvml was built without cgo: build it with CGO_ENABLED=1") }
