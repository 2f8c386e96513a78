// Package version names the build that is running.
package version

// Version is set by the Makefile at link time.
var Version = "0.0.0-dev"
