// Package emulator is what the emulated clouds have in common: their servers, and the faults that a test can inject.
// Each cloud's wire format is in a package below.
package emulator

import (
	"context"
	"errors"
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
)

// Faults make a cloud misbehave. The zero value is a cloud that works at once.
type Faults struct {
	// SoldOut types keep their price, and every create fails.
	SoldOut []api.InstanceType `json:"soldOut,omitempty"`
	// Quota is the most servers that the account may hold; 0 is no limit.
	Quota int `json:"quota,omitempty"`
	// LostReplies is how many of the next creates succeed without an answer.
	LostReplies int `json:"lostReplies,omitempty"`
	// FailedCreates and FailedDeletes are how many of the next ones are accepted and then fail.
	FailedCreates int `json:"failedCreates,omitempty"`
	FailedDeletes int `json:"failedDeletes,omitempty"`
	// Throttled is how many of the next calls are refused for their rate.
	Throttled int `json:"throttled,omitempty"`
	// ListLag is how long lists leave out a new server.
	ListLag    time.Duration `json:"listLag,omitempty"`
	CreateTime time.Duration `json:"createTime,omitempty"`
	DeleteTime time.Duration `json:"deleteTime,omitempty"`
	// NoBoot makes new servers run no user data.
	NoBoot bool `json:"noBoot,omitempty"`
}

// Server is one that a cloud holds.
type Server struct {
	ID         int64             `json:"id"`
	Name       string            `json:"name"`
	Cloud      api.Provider      `json:"cloud"`
	Type       api.InstanceType  `json:"type"`
	HourlyCost api.Money         `json:"hourlyCost"`
	Created    time.Time         `json:"created"`
	Tags       map[string]string `json:"tags"`
	Addresses  backend.Addresses `json:"addresses"`
	Spec       backend.Spec      `json:"-"`
}

// Stats count what a cloud has been asked.
type Stats struct {
	Calls int `json:"calls"`
	// CreateCalls includes the refused ones.
	CreateCalls int `json:"createCalls"`
	Created     int `json:"created"`
	// Peak is the most servers held at one time.
	Peak int `json:"peak"`
}

// Cloud is one account's servers.
type Cloud struct {
	Backend backend.Backend
	Offers  []api.Offer

	mu      sync.Mutex
	faults  Faults
	stats   Stats
	servers []Server
	lastID  int64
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

// Call counts a call, and reports whether it is to be throttled.
func (c *Cloud) Call() (throttled bool) {
	c.mu.Lock()
	c.stats.Calls++
	c.mu.Unlock()
	return c.Strikes(func(f *Faults) *int { return &f.Throttled })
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

// Create starts a server.
func (c *Cloud) Create(ctx context.Context, spec backend.Spec, tags map[string]string) (Server, error) {
	id := c.NextID()
	server := Server{
		ID: id, Name: spec.Name, Cloud: spec.Offer.Provider, Type: spec.Offer.InstanceType, HourlyCost: spec.Offer.HourlyCost,
		Created: time.Now(), Tags: tags, Spec: spec,
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.CreateCalls++
	switch {
	// Stock and quota come first, so that a driver cannot count on a repeat being told apart from a refusal.
	case spec.Offer.SoldOut || slices.Contains(c.faults.SoldOut, spec.Offer.InstanceType):
		return server, ErrSoldOut
	case c.faults.Quota > 0 && len(c.servers) >= c.faults.Quota:
		return server, ErrQuota
	case slices.ContainsFunc(c.servers, func(s Server) bool { return s.Name == spec.Name }):
		return server, ErrNameTaken
	}
	if spec.InstanceID = strconv.FormatInt(id, 10); c.faults.NoBoot {
		spec.UserData = ""
	}
	var err error
	// A cloud finishes what it has accepted, whether or not the caller stays.
	if server.Addresses, err = c.Backend.Start(context.WithoutCancel(ctx), spec); err != nil {
		return server, err
	}
	c.servers = append(c.servers, server)
	c.stats.Created++
	c.stats.Peak = max(c.stats.Peak, len(c.servers))
	return server, nil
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
	if err := c.Backend.Destroy(context.WithoutCancel(ctx), server.Name); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = slices.DeleteFunc(c.servers, func(s Server) bool { return s.ID == id })
	return nil
}
