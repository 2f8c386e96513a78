package commands

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func registriesCommand() *cobra.Command {
	list := func(ctx context.Context, c *call) ([]api.RegistryLogin, error) { return c.RegistryLogins(ctx) }
	login := &cobra.Command{
		Use: "login HOST --username NAME", Short: "Store a registry's login; the password is read from standard input", Args: cobra.ExactArgs(1),
		RunE: online(storeRegistryLogin),
	}
	login.Flags().StringP("username", "u", "", "the registry's user name")
	cobra.CheckErr(login.MarkFlagRequired("username"))
	cmd := group("registries", "Keep the logins with which Fleets' nodes pull images", login,
		viewing(&cobra.Command{Use: "list", Short: "List the stored logins", Args: cobra.NoArgs}, list, func(p *show.Page, logins []api.RegistryLogin) {
			p.Row("REGISTRY", "USERNAME")
			for _, login := range logins {
				p.Row(string(login.Host), login.Username)
			}
		}),
		&cobra.Command{
			Use: "logout HOST", Short: "Forget a login that no Fleet uses", Args: cobra.ExactArgs(1),
			ValidArgsFunction: completing(list, func(l api.RegistryLogin) string { return string(l.Host) }),
			RunE: online(func(ctx context.Context, c *call) error {
				login, err := c.DeleteRegistryLogin(ctx, api.RegistryHost(c.args[0]))
				if err != nil {
					return err
				}
				return c.result(login, func(p *show.Page, l api.RegistryLogin) { p.Line("The login for %s is forgotten", l.Host) })
			}),
		})
	cmd.Aliases = []string{"registry"}
	return cmd
}

func storeRegistryLogin(ctx context.Context, c *call) (err error) {
	credential := api.RegistryCredential{Host: api.RegistryHost(c.args[0]), Username: c.cmd.Flag("username").Value.String()}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		credential.Password, err = c.askSecret(ctx, "Password")
	} else {
		var password []byte
		password, err = io.ReadAll(io.LimitReader(c.cmd.InOrStdin(), 1<<16))
		credential.Password = strings.TrimRight(strings.TrimPrefix(string(password), "\ufeff"), "\r\n")
	}
	if err := errors.Join(err, credential.Validate()); err != nil {
		return err
	}
	login, err := c.PutRegistryLogin(ctx, credential)
	if err != nil {
		return err
	}
	return c.result(login, func(p *show.Page, l api.RegistryLogin) {
		p.Line("The login for %s is stored: name it in a Fleet's spec.template.registries.logins", l.Host)
	})
}
