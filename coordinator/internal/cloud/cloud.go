// Package cloud says what the coordinator needs from a cloud. Package contract checks a Driver against it.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"drover.dev/drover/pkg/api"
)

// What an error means for the caller. Any other error from Create leaves open whether a server was made.
var (
	// ErrNoStock means that nothing was made, and that another offer may work.
	ErrNoStock = errors.New("out of stock")
	// ErrQuota means that nothing was made, because the account is at one of its limits.
	ErrQuota = errors.New("the account's quota is used up")
	// ErrThrottled means that nothing was made, and that the same call may work later.
	ErrThrottled = errors.New("the cloud is throttling calls")
	// ErrDenied means that nothing was made, because the credentials do not allow it.
	ErrDenied = errors.New("the cloud denied access")
	// ErrInvalid means that nothing was made, and that the same call will never work.
	ErrInvalid = errors.New("the cloud refused the request")
)

// ReadLag is how long a cloud may deny knowing something that it has just made.
const ReadLag = 2 * time.Minute

// Refused reports whether an error proves that the call changed nothing.
func Refused(err error) bool {
	return errors.Is(err, ErrNoStock) || errors.Is(err, ErrQuota) || errors.Is(err, ErrThrottled) ||
		errors.Is(err, ErrDenied) || errors.Is(err, ErrInvalid)
}

// Unsure hides a refusal that came after something was made, or may have been.
func Unsure(doing string, err error) error { return fmt.Errorf("%s: %s", doing, err.Error()) }

// Meaning adds to a cloud's error what it means for the caller, unless that is nil.
func Meaning(meaning, err error) error {
	if meaning == nil {
		return err
	}
	return fmt.Errorf("%w: %w", meaning, err)
}

// Config is what a driver is made from.
type Config struct {
	// Cluster tags everything that the driver makes. It sees and touches nothing else.
	Cluster       api.ClusterID
	WireGuardPort uint16
	Endpoint      string
	Credentials   api.Credentials
	// Ambient, Profile and Project are the account's.
	Ambient bool
	Profile string
	Project string
	// Transport carries the calls. Nil means the default one.
	Transport http.RoundTripper
}

// Launch asks for the server of one machine.
type Launch struct {
	Machine  *api.Machine
	UserData string
	// Snapshot, if set, is booted instead of the template's image.
	Snapshot api.SnapshotID
	// Serial is the same when a launch is repeated, and differs for each further server that one machine gets.
	Serial int
}

// Server is one of this cluster's servers.
type Server struct {
	api.Server
	Machine api.MachineID
	Region  api.Region
	Zone    api.Zone
}

// ServerOf returns the server that a machine's record names.
func ServerOf(m *api.Machine) Server {
	return Server{Server: m.Server, Machine: m.ID, Region: m.Region, Zone: m.Zone}
}

// SnapshotState says whether a snapshot can be relied on.
type SnapshotState string

// The states of a snapshot. One that has vanished has failed.
const (
	SnapshotPending SnapshotState = "pending"
	SnapshotReady   SnapshotState = "ready"
	SnapshotFailed  SnapshotState = "failed"
)

// Snapshot is one of this cluster's snapshots.
type Snapshot struct {
	api.Snapshot
	Machine api.MachineID
	Region  api.Region
	Key     string
	State   SnapshotState
}

// SnapshotOf returns a snapshot that a machine's record names.
func SnapshotOf(m *api.Machine, s api.Snapshot) Snapshot {
	return Snapshot{Snapshot: s, Machine: m.ID, Region: m.Region}
}

// Missing returns the snapshot as it stands when a cloud whose reads lag does not show it.
func (s Snapshot) Missing() Snapshot {
	if s.State = SnapshotFailed; time.Since(s.CreatedAt) < ReadLag {
		s.State = SnapshotPending
	}
	return s
}

// Price is an amount in a cloud's currency.
type Price struct {
	Amount   api.Money
	Currency api.Currency
}

// Headroom is how many more servers of an offer an account's quotas allow.
type Headroom struct {
	// Known is false where the cloud does not tell.
	Known   bool
	Servers int
	// Quota names the tightest one.
	Quota string
}

// Driver works in one cloud account. Every method is safe to repeat and to call concurrently.
type Driver interface {
	Catalog
	Servers
	Snapshots
	Ingress
}

// Catalog tells what an account can buy.
type Catalog interface {
	// Regions lists where the account can buy, and so proves the credentials.
	Regions(ctx context.Context) ([]api.Region, error)
	// Offers lists what a region sells that suits a Fleet's template and load balancers, in the cloud's currency.
	Offers(ctx context.Context, region api.Region, needs Needs) ([]api.Offer, error)
	// Check returns api.Problems for the settings of a Fleet that the cloud cannot honour.
	Check(ctx context.Context, fleet *api.Fleet) error
	// Headroom asks the cloud for its quotas.
	Headroom(ctx context.Context, offer api.Offer) (Headroom, error)
}

// Servers makes and removes servers.
type Servers interface {
	// Create returns the machine's server, making it unless an earlier call did.
	Create(ctx context.Context, launch Launch) (Server, error)
	// List returns every server of this cluster in the regions, or an error; never a partial list. It may lag.
	List(ctx context.Context, regions []api.Region) ([]Server, error)
	// Delete returns nil only once the cloud has confirmed that the server is gone.
	Delete(ctx context.Context, server Server) error
	// Release removes what was made for a Fleet beside its servers, such as its firewall.
	Release(ctx context.Context, fleet *api.Fleet) error
}

// Snapshots copies boot disks. A snapshot outlives its server.
type Snapshots interface {
	// TakeSnapshot starts a snapshot, unless the machine has one with that key, and does not wait for it.
	// A key is up to 16 lower-case letters and digits.
	TakeSnapshot(ctx context.Context, server Server, key string) (Snapshot, error)
	// ConfirmSnapshot reads a snapshot's state afresh.
	ConfirmSnapshot(ctx context.Context, snapshot Snapshot) (Snapshot, error)
	// ListSnapshots returns every snapshot of this cluster that was taken in the regions.
	ListSnapshots(ctx context.Context, regions []api.Region) ([]Snapshot, error)
	// DeleteSnapshot returns nil only once the snapshot is gone.
	DeleteSnapshot(ctx context.Context, snapshot Snapshot) error
	// SnapshotPrice returns what one GiB costs for a month.
	SnapshotPrice(ctx context.Context, region api.Region) (Price, error)
}

// Ingress lets traffic in.
type Ingress interface {
	// OpenPorts makes the firewall that a machine shares with its Fleet let in WireGuard, the ports, and nothing else.
	OpenPorts(ctx context.Context, m *api.Machine, ports []api.Port) error
	// Attach adds a server to a load balancer.
	Attach(ctx context.Context, server Server, balancer string) error
	// Detach returns nil once the balancer has been told to send the server nothing new, or if either is gone.
	Detach(ctx context.Context, server Server, balancer string) error
}
