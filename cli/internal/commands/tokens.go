package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
)

// addJoinFlags adds the flags that say what a self-managed machine becomes, and returns what reads them.
func addJoinFlags(cmd *cobra.Command) func() (api.JoinTokenSpec, error) {
	var spec api.JoinTokenSpec
	var taints []string
	flags := cmd.Flags()
	flags.StringVar((*string)(&spec.Role), "role", string(api.Worker), "worker, or adopt for a host that has a kubelet already")
	flags.StringVar((*string)(&spec.Name), "name", "", "the node's name (default: the host's)")
	flags.StringVar((*string)(&spec.Region), "region", "", "the node's region label")
	flags.StringVar((*string)(&spec.Zone), "zone", "", "the node's zone label")
	flags.StringToStringVar(&spec.Labels, "label", nil, "a node label, as `key=value`; repeat it for several")
	flags.StringSliceVar(&taints, "taint", nil, "a node taint, as `key[=value]:Effect`; repeat it for several")
	flags.BoolVar(&spec.InstallNVIDIADrivers, "install-nvidia-drivers", false, "install the driver and the container toolkit if the host has NVIDIA GPUs")
	return func() (api.JoinTokenSpec, error) {
		for _, taint := range taints {
			pair, effect, found := strings.Cut(taint, ":")
			if !found {
				return spec, fmt.Errorf("--taint %s has no effect: write it like dedicated=batch:NoSchedule", taint)
			}
			key, value, _ := strings.Cut(pair, "=")
			spec.Taints = append(spec.Taints, api.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
		return spec, nil
	}
}

func tokensCommand() *cobra.Command {
	list := func(ctx context.Context, c *call) ([]api.JoinToken, error) { return c.JoinTokens(ctx) }
	return group("tokens", "Make join tokens for your own hosts", createTokenCommand(),
		viewing(&cobra.Command{Use: "list", Short: "List the join tokens that have not expired", Args: cobra.NoArgs}, list, tokensPage),
		&cobra.Command{
			Use: "revoke ID", Short: "Make a join token useless", Args: cobra.ExactArgs(1),
			ValidArgsFunction: completing(list, func(t api.JoinToken) string { return string(t.ID) }),
			RunE: online(func(ctx context.Context, c *call) error {
				// A whole token starts with its ID.
				id, _, _ := strings.Cut(c.args[0], ".")
				token, err := c.RevokeJoinToken(ctx, api.JoinTokenID(id))
				if err != nil {
					return err
				}
				return c.result(token, func(p *show.Page, t api.JoinToken) {
					if p.Line("Token %s is revoked", t.ID); t.Machine != "" {
						p.Line("Machine %s has joined with it, and stays until `drover machines delete %[1]s`", t.Machine)
					}
				})
			}),
		})
}

func createTokenCommand() *cobra.Command {
	var ttl api.Duration
	cmd := &cobra.Command{Use: "create", Short: "Make a token with which one host can join", Args: cobra.NoArgs}
	readSpec := addJoinFlags(cmd)
	cmd.Flags().TextVar(&ttl, "ttl", api.Duration(time.Hour), "how long the token is valid, as a `duration`")
	cmd.Flags().Bool("cloud-init", false, "print user data for a server at any provider")
	cmd.RunE = online(func(ctx context.Context, c *call) error {
		spec, err := readSpec()
		if err != nil {
			return err
		}
		spec.TTL = &ttl
		invitation, err := c.CreateJoinToken(ctx, spec)
		if err != nil {
			return err
		}
		type created struct {
			api.Invitation
			UserData string `json:"userData"`
		}
		return c.result(created{invitation, bootscript.For(invitation)}, func(p *show.Page, i created) {
			if c.flag("cloud-init") {
				c.say("Boot one server with this as its user data before %s:", i.Expires.Format(time.RFC3339))
				// A page would take the tabs for columns.
				_, _ = fmt.Fprint(cmd.OutOrStdout(), i.UserData)
				return
			}
			c.say("Install the drover-agent package on the host, and run this there as root before %s:", i.Expires.Format(time.RFC3339))
			p.Line("DROVER_JOIN_TOKEN=%s drover-agent join --server %s --ca-pin %s", i.Token, strings.Join(i.Servers, ","), i.CAPin)
		})
	})
	return cmd
}

func tokensPage(p *show.Page, tokens []api.JoinToken) {
	if len(tokens) == 0 {
		p.Line("No join tokens: make one with `drover tokens create`.")
		return
	}
	p.Row("ID", "ROLE", "NAME", "ZONE", "EXPIRES", "USED BY")
	for _, t := range tokens {
		p.Row(string(t.ID), string(t.Role), string(t.Name), string(t.Zone), t.Expires.Format(time.RFC3339), string(t.Machine))
	}
}
