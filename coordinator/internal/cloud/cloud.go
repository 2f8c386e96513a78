// Package cloud says what the coordinator needs from a cloud. Package contract checks a Driver against it.
package cloud

import (
	"context"
	"errors"
	"net/http"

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

// Refused reports whether an error proves that the call changed nothing.
func Refused(err error) bool {
	return errors.Is(err, ErrNoStock) || errors.Is(err, ErrQuota) || errors.Is(err, ErrThrottled) ||
		errors.Is(err, ErrDenied) || errors.Is(err, ErrInvalid)
}

// Config is what a driver is made from.
type Config struct {
	// Cluster tags everything that the driver makes. It sees and touches nothing else.
	Cluster       api.ClusterID
	WireGuardPort uint16
	Endpoint      string
	Credentials   api.Credentials
	// Transport carries the calls. Nil means the default one.
	Transport http.RoundTripper
}

// Launch asks for the server of one machine.
type Launch struct {
	Machine  *api.Machine
	UserData string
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

// Driver works in one cloud account. Every method is safe to repeat and to call concurrently.
type Driver interface {
	// Regions lists where the account can buy, and so proves the credentials.
	Regions(ctx context.Context) ([]api.Region, error)
	// Offers lists what a region sells, in the cloud's currency.
	Offers(ctx context.Context, region api.Region) ([]api.Offer, error)
	// Check returns api.Problems for the settings of a Fleet that the cloud cannot honour.
	Check(ctx context.Context, fleet *api.Fleet) error
	// Create returns the machine's server, making it unless an earlier call did.
	Create(ctx context.Context, launch Launch) (Server, error)
	// List returns every server of this cluster in the regions, or an error; never a partial list. It may lag.
	List(ctx context.Context, regions []api.Region) ([]Server, error)
	// Delete returns nil only once the cloud has confirmed that the server is gone.
	Delete(ctx context.Context, server Server) error
	// Release removes what was made for a Fleet beside its servers, such as its firewall.
	Release(ctx context.Context, fleet *api.Fleet) error
}
