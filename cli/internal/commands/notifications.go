package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func listNotifications(ctx context.Context, c *call) ([]api.Notification, error) {
	return c.Notifications(ctx, !c.flag("all"))
}

func notificationsCommand() *cobra.Command {
	list := viewing(&cobra.Command{Use: "list", Short: "List the unread notifications", Args: cobra.NoArgs}, listNotifications, notificationsPage)
	list.Flags().Bool("all", false, "also those that have been read")
	read := &cobra.Command{
		Use: "read ID... | --all", Short: "Show notifications in full, and mark them as read", RunE: online(readNotifications),
		ValidArgsFunction: completing(listNotifications, func(n api.Notification) string { return string(n.ID) }),
	}
	read.Flags().Bool("all", false, "every unread notification")
	read.Flags().Bool("unread", false, "mark them as not read instead")
	return group("notifications", "Read warnings and failures, and choose where they are sent", list, read, channelsCommand())
}

func notificationsPage(p *show.Page, notifications []api.Notification) {
	if len(notifications) == 0 {
		p.Line("No notifications.")
		return
	}
	p.Row("ID", "AGE", "SEVERITY", "READ", "SENT", "SUBJECT")
	for _, n := range notifications {
		sent := 0
		for _, d := range n.Deliveries {
			if d.State == api.DeliverySent {
				sent++
			}
		}
		p.Row(string(n.ID), show.Age(n.At), string(n.Severity), map[bool]string{true: "yes", false: "no"}[n.Read], fmt.Sprintf("%d of %d", sent, len(n.Deliveries)), n.Subject)
	}
}

func readNotifications(ctx context.Context, c *call) error {
	request := api.MarkRead{All: c.flag("all"), Unread: c.flag("unread")}
	if request.All == (len(c.args) > 0) {
		return errors.New("give the IDs from `drover notifications list`, or pass --all")
	}
	for _, id := range c.args {
		request.IDs = append(request.IDs, api.NotificationID(id))
	}
	marked, err := c.MarkNotifications(ctx, request)
	if err != nil {
		return err
	}
	return c.result(marked, func(p *show.Page, marked []api.Notification) {
		for _, n := range marked {
			p.Line("%s  %s: %s", n.At.Format(time.RFC3339), n.Severity, n.Subject)
			for line := range strings.Lines(n.Message) {
				p.Line("  %s", strings.TrimSuffix(line, "\n"))
			}
			for _, d := range n.Deliveries {
				p.Line("  %s", strings.TrimSuffix(fmt.Sprintf("Channel %s: %s: %s", d.Channel, d.State, d.Error), ": "))
			}
			p.Line("")
		}
		p.Line("%s marked", show.Count(len(marked), "notification"))
	})
}
