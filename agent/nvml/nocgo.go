//go:build !cgo

package main

import "log"

func main() { log.Fatal("drover-nvml was built without cgo: build it with CGO_ENABLED=1") }
