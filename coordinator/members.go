package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/backup"
	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/setup"
	"drover.dev/drover/pkg/api"
)

const joined = `This host is set up as a member in %s. Start it, and it gets its vote once it has caught up:

  systemctl enable --now drover-coordinator
  drover members list
`

const restored = `Cluster %s is restored in %s as it was at %s, with autoscaling paused.
Make sure that none of its earlier coordinators still runs. Then:

  systemctl enable --now drover-coordinator
  install -D -m 600 %s ~/.config/drover/config.yaml
  drover strays list          # machines made since the backup
  drover strays adopt --all
  drover fleets resume --all
`

const recovered = `This member is now the only one. Empty the data directories of the others before they start again. Then:

  systemctl start drover-coordinator
  drover strays list          # machines that only the others knew of
`

func addSealKeyFlag(cmd *cobra.Command, o *setup.Options) {
	cmd.Flags().StringVar(&o.SealKey, "seal-key", "", "a copy of the cluster's seal.key, as a `file`")
	cobra.CheckErr(cmd.MarkFlagRequired("seal-key"))
}

func joinCommand(dir *config.Dir) *cobra.Command {
	var o setup.Options
	var member string
	var ifNew bool
	cmd := &cobra.Command{
		Use: "join --server HOST --seal-key FILE --advertise HOST", Short: "Make this host a further member of a running cluster", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Dir = *dir
			if _, err := dir.Load(); err == nil && ifNew {
				return nil
			}
			key, err := seal.ReadKey(o.SealKey)
			if err != nil {
				return err
			}
			if err := setup.Join(cmd.Context(), o, key, member); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), joined, o.Dir)
			return err
		},
	}
	addHostFlags(cmd, &o)
	addSealKeyFlag(cmd, &o)
	cmd.Flags().StringVar(&member, "server", "", "address of any member")
	cmd.Flags().BoolVar(&ifNew, "if-new", false, "do nothing if this host is a member already")
	cobra.CheckErr(cmd.MarkFlagRequired("server"))
	return cmd
}

func restoreCommand(dir *config.Dir) *cobra.Command {
	var o setup.Options
	cmd := &cobra.Command{
		Use: "restore FILE --seal-key FILE --advertise HOST", Short: "Make a coordinator from a backup, when all members are lost", Args: cobra.ExactArgs(1),
		Long: "Make a coordinator from a backup, when all members are lost.\n\nMachines find it only at an address that they know, so --advertise one of the old ones.",
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Dir = *dir
			key, keyErr := seal.ReadKey(o.SealKey)
			file, fileErr := os.ReadFile(args[0])
			if err := errors.Join(keyErr, fileErr); err != nil {
				return err
			}
			b, err := backup.Read(file, key)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if err := setup.Restore(cmd.Context(), o, key, b); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), restored, b.Cluster, o.Dir, b.Taken.Format(time.RFC3339), o.Dir.Path(config.AdminFile))
			return err
		},
	}
	addHostFlags(cmd, &o)
	addSealKeyFlag(cmd, &o)
	addKubeconfigFlag(cmd, &o)
	return cmd
}

func recoverCommand(dir *config.Dir) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "recover --yes", Short: "Make this stopped member the only one, when most members are lost for good", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !yes {
				return errors.New("writes that never reached this member will be lost, and the other members must never run again: pass --yes to go ahead")
			}
			if err := setup.Recover(cmd.Context(), *dir); err != nil {
				return err
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), recovered)
			return err
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "the other members are gone for good")
	return cmd
}

func adminConfigCommand(dir *config.Dir) *cobra.Command {
	var ttl api.Duration
	cmd := &cobra.Command{
		Use: "admin-config", Short: "Print a configuration for drover with a new admin token, when all are lost or expired", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			admin, err := setup.AdminConfig(cmd.Context(), *dir, ttl)
			if err != nil {
				return err
			}
			data, err := yaml.Marshal(admin)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(data)
			}
			return err
		},
	}
	cmd.Flags().TextVar(&ttl, "ttl", api.DefaultAccessTTL, "how long the token is valid, as a `duration`; 0s for good")
	return cmd
}
