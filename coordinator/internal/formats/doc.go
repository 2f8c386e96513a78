// Package formats holds a fixture of each format of the store, and the tests that every later build opens them whole.
//
// After raising store.FormatVersion, or before a release that stores new fields, run
//
//	go test ./coordinator/internal/formats -update
//
// It adds what is missing, and never changes or drops what a fixture holds.
package formats
