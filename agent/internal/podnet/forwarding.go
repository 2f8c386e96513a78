package podnet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
)

// chain is Drover's own in iptables' filter table. Docker and ufw drop forwarded packets there, which no other table can overrule.
const chain = "DROVER-FORWARD"

func iptables(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "iptables", append([]string{"--wait"}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("iptables %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

// forwarding returns the chain's rules as iptables prints them.
func forwarding(tunnel string, podCIDR netip.Prefix) string {
	matches := []string{"-i " + tunnel, "-o " + tunnel + " -m conntrack --ctstate RELATED,ESTABLISHED,DNAT"}
	if podCIDR.IsValid() {
		matches = append(matches, "-s "+podCIDR.String(), "-d "+podCIDR.String()+" -m conntrack --ctstate RELATED,ESTABLISHED,DNAT")
	}
	var rules strings.Builder
	for _, match := range matches {
		fmt.Fprintf(&rules, "-A %s %s -j ACCEPT\n", chain, match)
	}
	return rules.String()
}

// AllowForwarding lets the packets of pods, host ports and the relay past a FORWARD policy of DROP. The host's own
// rules come first. podCIDR is left out where another CNI looks after the pods.
func AllowForwarding(ctx context.Context, tunnel string, podCIDR netip.Prefix) error {
	const jump = "-A FORWARD -j " + chain + "\n"
	present, err := iptables(ctx, "-S")
	if errors.Is(err, exec.ErrNotFound) {
		return nil // then nothing has set such a policy
	}
	rules := forwarding(tunnel, podCIDR)
	if err != nil || strings.Contains(present, rules) && strings.Contains(present, jump) {
		return err
	}
	if !strings.Contains(present, jump) {
		rules += jump
	}
	// Declaring the chain empties it, in the same transaction.
	restore := exec.CommandContext(ctx, "iptables-restore", "--wait", "--noflush")
	restore.Stdin = strings.NewReader("*filter\n:" + chain + " - [0:0]\n" + rules + "COMMIT\n")
	if out, err := restore.CombinedOutput(); err != nil {
		return fmt.Errorf("let pods' packets through iptables' FORWARD chain: %w: %s", err, out)
	}
	return nil
}

// RemoveForwarding undoes AllowForwarding.
func RemoveForwarding(ctx context.Context) error {
	present, err := iptables(ctx, "-S")
	if errors.Is(err, exec.ErrNotFound) || err == nil && !strings.Contains(present, chain) {
		return nil
	}
	_, _ = iptables(ctx, "-D", "FORWARD", "-j", chain) // -X fails if this did and the rule was there
	_, flushErr := iptables(ctx, "-F", chain)
	_, deleteErr := iptables(ctx, "-X", chain)
	return errors.Join(err, flushErr, deleteErr)
}
