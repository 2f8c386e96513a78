// Package contract holds the tests that every cloud's driver has to pass.
//
// They run against the emulators. Those that need no injected fault can also be run against a real account, by
// `make contract`: see docs/clouds.md.
package contract
