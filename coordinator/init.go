package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/setup"
)

const initialised = `Cluster %s is set up in %s: overlay %s, room for %d nodes.
Keep a copy of %s somewhere safe: the stored cloud keys cannot be read without it.

Start the coordinator, and give the CLI its configuration:

  systemctl enable --now drover-coordinator
  install -D -m 600 %s ~/.config/drover/config.yaml

Then put each control-plane host on the overlay:

  drover tokens create --role adopt
`

func initCommand(dir *config.Dir) *cobra.Command {
	var o setup.Options
	cmd := &cobra.Command{
		Use: "init --advertise HOST", Short: "Check the cluster, and make the CA, the admin token and the store", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Dir = *dir
			cluster, err := setup.Init(cmd.Context(), o)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), initialised, cluster.ID, o.Dir, cluster.Network.Overlay, cluster.Network.MaxNodes(),
				o.Dir.Path(config.SealKey), o.Dir.Path(config.AdminFile))
			return err
		},
	}
	addHostFlags(cmd, &o)
	addKubeconfigFlag(cmd, &o)
	flags := cmd.Flags()
	flags.StringVar(&o.SealKey, "seal-key", "", "`file` with the seal key, 64 hexadecimal digits (default: a new one)")
	flags.TextVar(&o.Overlay, "overlay-cidr", netip.MustParsePrefix("10.208.0.0/16"), "unused `range` for the machines' overlay addresses")
	flags.TextVar(&o.Pods, "pod-cidr", netip.Prefix{}, "the cluster's pod `range` (default: from kubeadm-config)")
	flags.TextVar(&o.Services, "service-cidr", netip.Prefix{}, "the cluster's Service `range` (default: from kubeadm-config)")
	flags.Uint16Var(&o.WireGuardPort, "wireguard-port", 51830, "UDP port of the overlay")
	flags.StringVar(&o.APIServer, "api-server", "", "URL at which kubelets reach the API server (default: from cluster-info)")
	flags.StringVar(&o.SandboxImage, "sandbox-image", "", "the pause image (default: from kubeadm's image repository)")
	flags.StringToStringVar(&o.Software, "software", nil, "versions of node software, such as containerd=2.3.7")
	return cmd
}

// addHostFlags adds what every new data directory is told of its host.
func addHostFlags(cmd *cobra.Command, o *setup.Options) {
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Advertise, "advertise", nil, "DNS name or address at which machines reach this host; a stable name is best")
	flags.StringVar(&o.Address, "member-address", "", "DNS name or address at which other coordinators reach this host (default: the first of --advertise)")
	flags.StringVar(&o.Listen, "listen", ":7443", "address of the API")
	flags.StringVar(&o.Mirror, "mirror", "", "URL of a mirror of dl.k8s.io and github.com, laid out as URL/HOST/PATH")
	flags.StringVar(&o.Packages, "packages", "/usr/share/drover/packages", "directory of the agent's debs")
}

func addKubeconfigFlag(cmd *cobra.Command, o *setup.Options) {
	cmd.Flags().StringVar(&o.Kubeconfig, "kubeconfig", cmp.Or(os.Getenv("KUBECONFIG"), "/etc/kubernetes/admin.conf"), "an administrator's kubeconfig, used once and not kept")
}
