package commands

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/client"
)

// format is the value of --output.
type format string

const (
	asTable format = "table"
	asJSON  format = "json"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if *f = format(value); *f != asTable && *f != asJSON {
		return errors.New("use table or json")
	}
	return nil
}

func addOutputFlag(root *cobra.Command) {
	root.PersistentFlags().VarP(new(asTable), "output", "o", "table or json")
	cobra.CheckErr(root.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{string(asTable), string(asJSON)}, cobra.ShellCompDirectiveNoFileComp)))
}

// call is one run of a command.
type call struct {
	*client.Client
	cmd  *cobra.Command
	args []string
}

func connect(cmd *cobra.Command, args []string) (*call, error) {
	cfg, err := client.LoadConfig()
	if err != nil {
		return nil, err
	}
	c, err := client.New(cfg)
	return &call{Client: c, cmd: cmd, args: args}, err
}

// online makes a command's RunE of a function that needs the coordinator.
func online(run func(context.Context, *call) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd, args)
		if err != nil {
			return err
		}
		return run(cmd.Context(), c)
	}
}

// group returns a command that only holds others, and refuses a misspelt one.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Aliases: []string{strings.TrimSuffix(use, "s")}, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// completing makes shell completion of a list of names.
func completing[T any](list func(context.Context, *call) ([]T, error), name func(T) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		c, err := connect(cmd, args)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		items, _ := list(cmd.Context(), c) // a shell has nowhere to show the error
		for _, item := range items {
			names = append(names, name(item))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (c *call) flag(name string) bool {
	flag := c.cmd.Flag(name)
	return flag != nil && flag.Value.String() == "true"
}

func (c *call) wantsJSON() bool { return format(c.cmd.Flag("output").Value.String()) == asJSON }

// say tells of progress, apart from the result so that the result can be piped.
func (c *call) say(format string, args ...any) {
	var page show.Page
	page.Line(format, args...)
	c.cmd.PrintErr(page.String())
}

func (c *call) render[T any](value T, layOut func(*show.Page, T)) (string, error) {
	if c.wantsJSON() {
		return show.JSON(value)
	}
	var page show.Page
	layOut(&page, value)
	return page.String(), nil
}

// result prints a command's result as JSON or for people.
func (c *call) result[T any](value T, layOut func(*show.Page, T)) error {
	text, err := c.render(value, layOut)
	if err == nil {
		_, err = io.WriteString(c.cmd.OutOrStdout(), text)
	}
	return err
}

// viewing gives a command that reads something its RunE and its --watch flag.
func viewing[T any](cmd *cobra.Command, fetch func(context.Context, *call) (T, error), layOut func(*show.Page, T)) *cobra.Command {
	cmd.Flags().BoolP("watch", "w", false, "keep showing it as it changes")
	cmd.RunE = online(func(ctx context.Context, c *call) error {
		var last string
		redraw := c.flag("watch") && !c.wantsJSON() && term.IsTerminal(int(os.Stdout.Fd()))
		return c.Watch(ctx, func() (bool, error) {
			value, err := fetch(ctx, c)
			if err != nil {
				return false, err
			}
			text, err := c.render(value, layOut)
			if err != nil || text == last {
				return err != nil, err
			}
			if last = text; redraw {
				text = "\x1b[H\x1b[2J" + text
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err != nil || !c.flag("watch"), err
		})
	})
	return cmd
}

func addYesFlag(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask first") }

func addNoWaitFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("no-wait", false, "return at once, without following the progress")
}

// confirm asks before something is destroyed, unless --yes was given.
func (c *call) confirm(ctx context.Context, format string, args ...any) error {
	if c.flag("yes") {
		return nil
	}
	c.cmd.PrintErrf("%s [y/N] ", fmt.Sprintf(format, args...))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(c.cmd.InOrStdin()).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return errors.New("nothing was changed: answer y, or pass --yes")
	case <-ctx.Done():
		return ctx.Err()
	}
}
