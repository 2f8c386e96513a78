// Package simulation holds the seeded simulation: a whole coordinator on a virtual clock, under random work and faults.
//
// A seed fixes the cloud, the Fleet and the course of events. It does not fix how goroutines interleave, or the names
// that machines get, so a failing seed may need several runs:
//
//	RIG_LOG=1 go test -tags simulated ./coordinator/internal/simulation -run 'TestSeeds/^17$' -count 20 -seeds 18
package simulation
