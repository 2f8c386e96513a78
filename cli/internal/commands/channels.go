package commands

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
	"drover.dev/drover/pkg/documents"
)

func listChannels(ctx context.Context, c *call) ([]api.Channel, error) { return c.Channels(ctx) }

func channelsCommand() *cobra.Command {
	onChannel := func(verb, short, done string, act func(*client.Client, context.Context, api.ChannelName) (api.Channel, error)) *cobra.Command {
		return &cobra.Command{
			Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1),
			ValidArgsFunction: completing(listChannels, func(c api.Channel) string { return string(c.Name) }),
			RunE: online(func(ctx context.Context, c *call) error {
				if verb == "delete" {
					if err := c.confirm(ctx, "Stop sending notifications through %s, and forget its secrets?", c.args[0]); err != nil {
						return err
					}
				}
				channel, err := act(c.Client, ctx, api.ChannelName(c.args[0]))
				if err != nil {
					return err
				}
				return c.result(channel, func(p *show.Page, channel api.Channel) { p.Line("Channel %s %s", channel.Name, done) })
			}),
		}
	}
	remove := onChannel("delete", "Delete a channel", "deleted", (*client.Client).DeleteChannel)
	addYesFlag(remove)
	return group("channels", "Manage where notifications are sent", addMailCommand(), addWebhookCommand(),
		viewing(&cobra.Command{Use: "list", Short: "List the channels", Args: cobra.NoArgs}, listChannels, channelsPage),
		onChannel("test", "Send a test through a channel", "took the test", (*client.Client).TestChannel), remove)
}

func channelsPage(p *show.Page, channels []api.Channel) {
	if len(channels) == 0 {
		p.Line("No channels yet: add one with `drover notifications channels add-smtp` or `add-webhook`.")
		return
	}
	p.Row("CHANNEL", "KIND", "TO")
	for _, c := range channels {
		if c.SMTP != nil {
			p.Row(string(c.Name), "smtp", show.Join(c.SMTP.To)+" through "+c.SMTP.Server)
		} else {
			p.Row(string(c.Name), "webhook", c.Webhook.URL)
		}
	}
}

// addChannelCommand finishes a command whose flags fill in a channel. files maps the flags that name a file to the
// field that the file's text goes in.
func addChannelCommand(cmd *cobra.Command, channel *api.Channel, files map[string]*string) *cobra.Command {
	cmd.Flags().String("ca-file", "", "PEM certificates to trust in place of the system's")
	cmd.Args, files["ca-file"] = cobra.ExactArgs(1), &channel.CA
	cmd.RunE = online(func(ctx context.Context, c *call) (err error) {
		channel.Name = api.ChannelName(c.args[0])
		for flag, field := range files {
			if path := cmd.Flag(flag).Value.String(); path != "" {
				var readErr error
				*field, readErr = channelField(c, path)
				err = errors.Join(err, readErr)
			}
		}
		if err != nil {
			return err
		}
		added, err := c.PutChannel(ctx, *channel)
		if err != nil {
			return err
		}
		return c.result(added, func(p *show.Page, added api.Channel) {
			p.Line("Channel %s added: try it with `drover notifications channels test %[1]s`", added.Name)
		})
	})
	return cmd
}

func addMailCommand() *cobra.Command {
	smtp := &api.SMTP{}
	cmd := &cobra.Command{Use: "add-smtp NAME --server HOST:PORT --from ADDRESS --to ADDRESS", Short: "Send notifications by mail"}
	flags := cmd.Flags()
	flags.StringVar(&smtp.Server, "server", "", "host and port of the mail server")
	flags.StringVar((*string)(&smtp.Security), "security", string(api.StartTLS), "starttls, tls or none")
	flags.StringVar(&smtp.From, "from", "", "the sender's address")
	flags.StringArrayVar(&smtp.To, "to", nil, "a recipient's address; repeat it for more")
	flags.StringVar(&smtp.Username, "username", "", "the name to log in with")
	flags.String("password-file", "", "a file that holds the password, or - for standard input")
	return addChannelCommand(cmd, &api.Channel{SMTP: smtp}, map[string]*string{"password-file": &smtp.Password})
}

func addWebhookCommand() *cobra.Command {
	webhook := &api.Webhook{}
	cmd := &cobra.Command{Use: "add-webhook NAME --url URL", Short: "Post notifications to a webhook"}
	flags := cmd.Flags()
	flags.StringVar(&webhook.URL, "url", "", "where to post")
	flags.String("url-file", "", "a file that holds a URL with a token in it, or - for standard input")
	flags.String("secret-file", "", "a file that holds the secret with which each body is signed")
	cmd.MarkFlagsOneRequired("url", "url-file")
	cmd.MarkFlagsMutuallyExclusive("url", "url-file")
	return addChannelCommand(cmd, &api.Channel{Webhook: webhook}, map[string]*string{"url-file": &webhook.URL, "secret-file": &webhook.Secret})
}

func channelField(c *call, path string) (string, error) {
	from := c.cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		from = file
	}
	text, err := documents.Text(path, from)
	return strings.TrimRight(string(text), "\r\n"), err
}
