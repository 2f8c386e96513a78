package commands

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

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
			return result(c, account, func(p *show.Page, a api.Account) { p.Line("Account %s deleted", a.Name) })
		}),
	}
	addYesFlag(remove)
	return group("accounts", "Manage the cloud accounts that Fleets buy from", addAccountCommand(),
		viewing(&cobra.Command{Use: "list", Short: "List the accounts", Args: cobra.NoArgs}, listAccounts, accountsPage), remove)
}

func accountsPage(p *show.Page, accounts []api.Account) {
	if len(accounts) == 0 {
		p.Line("No accounts yet: add one with `drover accounts add`.")
		return
	}
	p.Row("ACCOUNT", "PROVIDER", "DISCOUNT", "ENDPOINT")
	for _, a := range accounts {
		p.Row(string(a.Name), string(a.Provider), fmt.Sprintf("%g%%", a.Discount), a.Endpoint)
	}
}

func addAccountCommand() *cobra.Command {
	var request api.AccountRequest
	var file string
	cmd := &cobra.Command{
		Use: "add NAME --provider hetzner", Short: "Add an account, or replace its credentials", Args: cobra.ExactArgs(1),
		Long: "Add an account, or replace its credentials. They are checked with the cloud, stored sealed, and never shown.\n\n" +
			"A Hetzner token is read from --credentials-file, or else from HCLOUD_TOKEN.",
		RunE: online(func(ctx context.Context, c *call) error {
			request.Name, request.Credentials.Token = api.AccountName(c.args[0]), os.Getenv("HCLOUD_TOKEN")
			if file != "" {
				secret, err := readSecret(c, file)
				if err != nil {
					return err
				}
				request.Credentials.Token = secret
			}
			account, err := c.PutAccount(ctx, request)
			if err != nil {
				return err
			}
			return result(c, account, func(p *show.Page, a api.Account) {
				p.Line("Account %s added: %s accepts its credentials", a.Name, a.Provider)
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&request.Provider), "provider", "", "hetzner")
	flags.StringVar(&file, "credentials-file", "", "a file that holds the credentials, or - for standard input")
	flags.StringVar(&request.Endpoint, "endpoint", "", "URL of the cloud's API, when it is not the usual one")
	flags.Float64Var(&request.Discount, "discount", 0, "percent to take off every price")
	cobra.CheckErr(cmd.MarkFlagRequired("provider"))
	return cmd
}

func readSecret(c *call, path string) (string, error) {
	read := func() ([]byte, error) { return os.ReadFile(path) }
	if path == "-" {
		read = func() ([]byte, error) { return io.ReadAll(c.cmd.InOrStdin()) }
	}
	data, err := read()
	return strings.TrimSpace(string(data)), err
}
