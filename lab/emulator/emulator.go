// Package emulator is what the emulated clouds have in common: their servers, and the faults that a test can inject.
// Each cloud's wire format is in a package below.
package emulator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/pkg/api"
)

// Why a create is refused.
var (
	ErrSoldOut   = errors.New("sold out")
	ErrQuota     = errors.New("quota exceeded")
	ErrNameTaken = errors.New("name taken")
	ErrBadImage  = errors.New("the snapshot is missing, incomplete, too large or for another architecture")
)

// Faults make a cloud misbehave. The zero value is a cloud that works at once.
type Faults struct {
	// SoldOut types keep their price, and every create fails.
	SoldOut []api.InstanceType `json:"soldOut,omitempty"`
	// SoldOutZones and NoSpot do the same to whole zones, and to spot capacity.
	SoldOutZones []api.Zone `json:"soldOutZones,omitempty"`
	NoSpot       bool       `json:"noSpot,omitempty"`
	// Outage makes every call fail.
	Outage bool `json:"outage,omitempty"`
	// Quota is the most servers that the account may hold; 0 is no limit.
	Quota int `json:"quota,omitempty"`
	// LostReplies is how many of the next creates succeed without an answer.
	LostReplies int `json:"lostReplies,omitempty"`
	// FailedCreates and FailedDeletes are how many of the next ones are accepted and then fail.
	FailedCreates int `json:"failedCreates,omitempty"`
	FailedDeletes int `json:"failedDeletes,omitempty"`
	// Throttled is how many of the next calls are refused for their rate.
	Throttled int `json:"throttled,omitempty"`
	// NoRateLimit lifts the cloud's own limit on calls.
	NoRateLimit bool `json:"noRateLimit,omitempty"`
	// ListLag is how long lists leave out a new server.
	ListLag    time.Duration `json:"listLag,omitempty"`
	CreateTime time.Duration `json:"createTime,omitempty"`
	DeleteTime time.Duration `json:"deleteTime,omitempty"`
	// LostSnapshotReplies, FailedSnapshots and SnapshotTime are for snapshots what the above are for creates.
	LostSnapshotReplies int           `json:"lostSnapshotReplies,omitempty"`
	FailedSnapshots     int           `json:"failedSnapshots,omitempty"`
	SnapshotTime        time.Duration `json:"snapshotTime,omitempty"`
	// NoBoot makes new servers run no user data.
	NoBoot bool `json:"noBoot,omitempty"`
}

// Server is one that a cloud holds.
type Server struct {
	ID           int64             `json:"id"`
	Name         string            `json:"name"`
	Cloud        api.Provider      `json:"cloud"`
	Type         api.InstanceType  `json:"type"`
	HourlyCost   api.Money         `json:"hourlyCost"`
	Created      time.Time         `json:"created"`
	Tags         map[string]string `json:"tags"`
	Addresses    backend.Addresses `json:"addresses"`
	Zone         api.Zone          `json:"zone"`
	CapacityType api.CapacityType  `json:"capacityType"`
	// Balanced servers are behind the load balancer.
	Balanced bool `json:"balanced,omitempty"`
	// ReclaimAt is when the cloud takes the server back, once it has given notice.
	ReclaimAt time.Time    `json:"reclaimAt,omitzero"`
	Spec      backend.Spec `json:"-"`
}

// Stats count what a cloud has been asked.
type Stats struct {
	Calls int `json:"calls"`
	// CreateCalls includes the refused ones.
	CreateCalls int `json:"createCalls"`
	Created     int `json:"created"`
	// Throttled counts the calls that went over the cloud's own rate limit, not the injected ones.
	Throttled int `json:"throttled"`
	// Peak is the most servers held at one time.
	Peak int `json:"peak"`
}

// Cloud is one account's servers.
type Cloud struct {
	Backend backend.Backend
	Offers  []api.Offer
	// SharedNames lets two servers have one name.
	SharedNames bool
	// Metadata, if set, returns a server's metadata service.
	Metadata func(id int64) http.Handler

	mu        sync.Mutex
	faults    Faults
	stats     Stats
	servers   []Server
	snapshots []Snapshot
	lastID    int64
}

// Inject changes the faults.
func (c *Cloud) Inject(edit func(*Faults)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.faults)
}

// Faults returns the present faults.
func (c *Cloud) Faults() Faults {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.faults
}

// Strikes uses up one of a counted fault, and reports whether there was one left.
func (c *Cloud) Strikes(counter func(*Faults) *int) (struck bool) {
	c.Inject(func(f *Faults) {
		if struck = *counter(f) > 0; struck {
			*counter(f)--
		}
	})
	return struck
}

// Call counts a call, and reports whether it is to be throttled. allowed is the verdict of the cloud's rate limit.
func (c *Cloud) Call(allowed bool) (throttled bool) {
	allowed = allowed || c.Faults().NoRateLimit
	c.mu.Lock()
	if c.stats.Calls++; !allowed {
		c.stats.Throttled++
	}
	c.mu.Unlock()
	return !allowed || c.Strikes(func(f *Faults) *int { return &f.Throttled })
}

// Stats returns the counts so far.
func (c *Cloud) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// NextID returns a number that nothing else in the cloud has.
func (c *Cloud) NextID() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	return 1000 + c.lastID
}

// Servers returns what the cloud really holds.
func (c *Cloud) Servers() []Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.servers)
}

// Listed returns the servers that the cloud's lists show.
func (c *Cloud) Listed() []Server {
	lag := c.Faults().ListLag
	return slices.DeleteFunc(c.Servers(), func(s Server) bool { return time.Since(s.Created) < lag })
}

// Create starts a server from the stock image.
func (c *Cloud) Create(ctx context.Context, spec backend.Spec, tags map[string]string) (Server, error) {
	return c.Restore(ctx, spec, tags, 0)
}

// Restore starts a server from a snapshot, or from the stock image if that is 0.
func (c *Cloud) Restore(ctx context.Context, spec backend.Spec, tags map[string]string, from int64) (Server, error) {
	id, offer := c.NextID(), spec.Offer
	server := Server{
		ID: id, Name: spec.Name, Cloud: offer.Provider, Type: offer.InstanceType, HourlyCost: offer.HourlyCost,
		Zone: offer.Zone, CapacityType: offer.CapacityType, Created: time.Now(), Tags: tags, Spec: spec,
	}
	snapshot, _ := c.Snapshot(from)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.CreateCalls++
	taken := slices.ContainsFunc(c.servers, func(s Server) bool { return s.Name == spec.Name })
	switch {
	// Stock and quota come first, so that a driver cannot count on a repeat being told apart from a refusal.
	case c.faults.soldOut(offer):
		return server, ErrSoldOut
	case c.faults.Quota > 0 && len(c.servers) >= c.faults.Quota:
		return server, ErrQuota
	case from != 0 && !snapshot.fits(offer):
		return server, ErrBadImage
	case taken && !c.SharedNames:
		return server, ErrNameTaken
	case taken:
		spec.Name = fmt.Sprintf("%s-%d", spec.Name, id)
		server.Spec.Name = spec.Name
	}
	if spec.InstanceID = strconv.FormatInt(id, 10); c.faults.NoBoot {
		spec.UserData = ""
	}
	if c.Metadata != nil {
		spec.Metadata = c.Metadata(id)
		server.Spec.Metadata = spec.Metadata
	}
	// A cloud finishes what it has accepted, whether or not the caller stays.
	ctx = context.WithoutCancel(ctx)
	var err error
	if from == 0 {
		server.Addresses, err = c.Backend.Start(ctx, spec)
	} else {
		server.Addresses, err = c.Backend.Restore(ctx, spec, snapshot.disk())
	}
	if err != nil {
		return server, err
	}
	c.servers = append(c.servers, server)
	c.stats.Created++
	c.stats.Peak = max(c.stats.Peak, len(c.servers))
	return server, nil
}

func (f *Faults) soldOut(o api.Offer) bool {
	return o.SoldOut || slices.Contains(f.SoldOut, o.InstanceType) || slices.Contains(f.SoldOutZones, o.Zone) || f.NoSpot && o.CapacityType == api.Spot
}

// Get returns a server by its ID, listed or not.
func (c *Cloud) Get(id int64) (Server, bool) {
	for _, server := range c.Servers() {
		if server.ID == id {
			return server, true
		}
	}
	return Server{}, false
}

// Destroy removes a server, if it is there.
func (c *Cloud) Destroy(ctx context.Context, id int64) error {
	server, found := c.Get(id)
	if !found {
		return nil
	}
	if err := c.Backend.Destroy(context.WithoutCancel(ctx), server.Spec.Name); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = slices.DeleteFunc(c.servers, func(s Server) bool { return s.ID == id })
	return nil
}

// Reclaim gives a server notice, and destroys it when that is up. A second notice changes nothing.
func (c *Cloud) Reclaim(name string, notice time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.servers, func(s Server) bool { return s.Name == name })
	if i < 0 {
		return fmt.Errorf("there is no server %q", name)
	}
	if id := c.servers[i].ID; c.servers[i].ReclaimAt.IsZero() {
		c.servers[i].ReclaimAt = time.Now().Add(notice)
		time.AfterFunc(notice, func() {
			if err := c.Destroy(context.Background(), id); err != nil {
				slog.Error("cannot reclaim a server", "name", name, "error", err)
			}
		})
	}
	return nil
}

// SetOpenings changes what a server's firewall lets in, if the server is there.
func (c *Cloud) SetOpenings(ctx context.Context, id int64, open []backend.Opening) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.servers, func(s Server) bool { return s.ID == id })
	if i < 0 {
		return nil
	}
	c.servers[i].Spec.Open = open
	return c.Backend.SetOpenings(context.WithoutCancel(ctx), c.servers[i].Spec.Name, open)
}
