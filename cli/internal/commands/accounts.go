package commands

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/credentials"
	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func listAccounts(ctx context.Context, c *call) ([]api.Account, error) { return c.Accounts(ctx) }

func accountsCommand() *cobra.Command {
	remove := &cobra.Command{
		Use: "delete NAME", Short: "Forget an account that no Fleet uses", Args: cobra.ExactArgs(1),
		ValidArgsFunction: completing(listAccounts, func(a api.Account) string { return string(a.Name) }),
		RunE: online(func(ctx context.Context, c *call) error {
			if err := c.confirm(ctx, "Forget account %s and its credentials?", c.args[0]); err != nil {
				return err
			}
			account, err := c.DeleteAccount(ctx, api.AccountName(c.args[0]))
			if err != nil {
				return err
			}
			return c.result(account, func(p *show.Page, a api.Account) { p.Line("Account %s deleted", a.Name) })
		}),
	}
	addYesFlag(remove)
	return group("accounts", "Manage the cloud accounts that Fleets buy from", addAccountCommand(), keygenCommand(),
		viewing(&cobra.Command{Use: "list", Short: "List the accounts", Args: cobra.NoArgs}, listAccounts, accountsPage), remove)
}

func accountsPage(p *show.Page, accounts []api.Account) {
	if len(accounts) == 0 {
		p.Line("No accounts yet: add one with `drover accounts add`.")
		return
	}
	p.Row("ACCOUNT", "PROVIDER", "CREDENTIALS", "DISCOUNT", "ENDPOINT")
	for _, a := range accounts {
		kept := "sealed"
		if a.Ambient {
			kept = "ambient"
		}
		p.Row(string(a.Name), string(a.Provider), kept, fmt.Sprintf("%g%%", a.Discount), a.Endpoint)
	}
}

func addAccountCommand() *cobra.Command {
	var request api.AccountRequest
	var source credentials.Source
	cmd := &cobra.Command{
		Use: "add NAME --provider hetzner|aws|gcp", Short: "Add an account, or replace its credentials", Args: cobra.ExactArgs(1),
		Long: `Add an account, or replace its credentials. They are checked with the cloud, stored sealed, and never shown.

They are read from --credentials-file, or else from the environment:

  hetzner  a file that holds the token                             HCLOUD_TOKEN
  aws      the console's CSV, the CLI's JSON, or a profiles file   AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
  gcp      a service account's JSON key                            GOOGLE_APPLICATION_CREDENTIALS

With --ambient nothing is stored: each coordinator uses what the cloud's own tools would find on its host.`,
		RunE: online(func(ctx context.Context, c *call) (err error) {
			request.Name, source.Stdin = api.AccountName(c.args[0]), c.cmd.InOrStdin()
			if request.Ambient {
				request.Profile = source.Profile
			} else if request.Credentials, err = source.Read(request.Provider); err != nil {
				return err
			}
			account, err := c.PutAccount(ctx, request)
			if err != nil {
				return err
			}
			return c.result(account, func(p *show.Page, a api.Account) {
				p.Line("Account %s added: %s accepts its credentials", a.Name, a.Provider)
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&request.Provider), "provider", "", "hetzner, aws or gcp")
	flags.StringVar(&source.File, "credentials-file", "", "a file that holds the credentials, or - for standard input")
	flags.BoolVar(&request.Ambient, "ambient", false, "store nothing, and use the credentials of the coordinator's host")
	flags.StringVar(&source.Profile, "profile", "", "the AWS profile, in the file or on the coordinator's host")
	flags.StringVar(&request.Project, "project", "", "the GCP project, when it is not that of the credentials")
	flags.StringVar(&request.Endpoint, "endpoint", "", "URL of the cloud's API, when it is not the usual one")
	flags.StringVar(&request.MetadataEndpoint, "metadata-endpoint", "", "URL of the machines' metadata service; goes with --endpoint on AWS and GCP")
	flags.Float64Var(&request.Discount, "discount", 0, "percent to take off every price")
	cmd.MarkFlagsMutuallyExclusive("ambient", "credentials-file")
	cobra.CheckErr(cmd.MarkFlagRequired("provider"))
	return cmd
}

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keygen FILE", Short: "Make an SSH key pair for a Fleet's machines", Args: cobra.ExactArgs(1),
		Long: "Make an SSH key pair in FILE and FILE.pub, and print the line for a Fleet's spec.template.sshKeys.\n\nThe private key never leaves this host.",
		RunE: func(cmd *cobra.Command, args []string) error {
			public, err := credentials.NewSSHKey(args[0])
			if err != nil {
				return err
			}
			type pair struct {
				PrivateKeyFile string     `json:"privateKeyFile"`
				PublicKey      api.SSHKey `json:"publicKey"`
			}
			return (&call{cmd: cmd}).result(pair{args[0], public}, func(p *show.Page, made pair) { p.Line("%s", made.PublicKey) })
		},
	}
}
