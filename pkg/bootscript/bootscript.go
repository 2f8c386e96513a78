// Package bootscript writes the script that takes a stock Ubuntu or Debian host to `drover-agent join`.
//
// The script prints a line as each stage begins.
package bootscript

import (
	_ "embed"
	"strings"

	"drover.dev/drover/pkg/api"
)

// The starts of two kinds of line that the script prints.
const (
	// Enrolled is followed by the machine's name.
	Enrolled = "Enrolled as "
	// Failure is followed by a line of the reason.
	Failure = "error: "
)

//go:embed boot.sh
var body string

// Quote makes any text one shell word.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// For returns user data for cloud-init. It holds addresses, the CA's pin and the token, and no other secret.
// It is a boothook, so that the join runs beside cloud-init's later stages. A shell runs it too.
func For(invitation api.Invitation) string { return "#cloud-boothook\n" + script(invitation, "", nil) }

// Attended returns the script for a host whose operator is watching. It checks the host before it installs the agent,
// and does not wait long for the coordinator. skip names the checks to overrule.
func Attended(invitation api.Invitation, skip []string) string {
	return script(invitation, "yes", skip)
}

func script(invitation api.Invitation, attended string, skip []string) string {
	return "#!/bin/sh\n" +
		"servers=" + Quote(strings.Join(invitation.Servers, " ")) + "\n" +
		"pin=" + Quote(invitation.CAPin) + "\n" +
		"token=" + Quote(invitation.Token) + "\n" +
		"attended=" + Quote(attended) + " skip=" + Quote(strings.Join(skip, ",")) + "\n" + body
}
