// Package bootscript writes the script that takes a stock Ubuntu or Debian host to `drover-agent join`.
package bootscript

import (
	_ "embed"
	"strings"

	"drover.dev/drover/pkg/api"
)

//go:embed boot.sh
var body string

// Quote makes any text one shell word.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// For returns user data for cloud-init. It holds addresses, the CA's pin and the token, and no other secret.
func For(invitation api.Invitation) string {
	return "#!/bin/sh\n" +
		"servers=" + Quote(strings.Join(invitation.Servers, " ")) + "\n" +
		"pin=" + Quote(invitation.CAPin) + "\n" +
		"token=" + Quote(invitation.Token) + "\n" + body
}
