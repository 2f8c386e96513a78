package notify

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"time"

	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const channels store.Table[api.ChannelName, channel] = "channels"

// sendTime bounds one try.
const sendTime = 20 * time.Second

// channel is what may be shown of a channel, and the whole of it sealed.
type channel struct {
	api.Channel
	Whole seal.Sealed `json:"whole"`
}

func purpose(name api.ChannelName) seal.Purpose { return seal.Purpose("channel/" + name) }

// Service keeps the channels and sends through them.
type Service struct {
	Store *store.Store
	Key   *seal.Key
}

// Channels returns the channels by name, without their secrets.
func (s *Service) Channels() []api.Channel {
	list := []api.Channel{}
	for _, c := range channels.All(s.Store.State()) {
		list = append(list, c.Channel)
	}
	return list
}

// PutChannel adds or replaces a channel, and returns it without its secrets.
func (s *Service) PutChannel(ctx context.Context, c api.Channel) (api.Channel, error) {
	if err := c.Validate(); err != nil {
		return api.Channel{}, err
	}
	whole, err := json.Marshal(c)
	if err != nil {
		return api.Channel{}, err
	}
	return c.Redacted(), s.Store.Update(ctx, func(tx *store.Tx) error {
		channels.Put(tx, c.Name, &channel{Channel: c.Redacted(), Whole: s.Key.Seal(purpose(c.Name), whole)})
		return nil
	})
}

// DeleteChannel removes a channel. What was still to be sent through it is not.
func (s *Service) DeleteChannel(ctx context.Context, name api.ChannelName) (deleted api.Channel, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		c := channels.Get(tx.State, name)
		if c == nil {
			return noChannel(name)
		}
		deleted = c.Channel
		channels.Delete(tx, name)
		for _, n := range notifications.All(tx.State) {
			editPending(tx, n.ID, name, func(d *api.Delivery) {
				d.State, d.NextTry, d.Error = api.DeliveryFailed, time.Time{}, "the channel was deleted"
			})
		}
		return nil
	})
	return deleted, err
}

// TestChannel sends a notification that is not kept, once.
func (s *Service) TestChannel(ctx context.Context, name api.ChannelName) (api.Channel, error) {
	c, now := channels.Get(s.Store.State(), name), time.Now()
	if c == nil {
		return api.Channel{}, noChannel(name)
	}
	err := s.send(ctx, c, api.Notification{
		ID: Key("test/" + now.String()).id(), At: now, Severity: api.SeverityInfo,
		Subject: "Test of channel " + string(name), Message: "Drover's notifications reach you this way.",
	})
	if err != nil {
		return c.Channel, api.Errorf(http.StatusFailedDependency, "channel %s did not take the test: %v; add it again with the right settings", name, err)
	}
	return c.Channel, nil
}

func noChannel(name api.ChannelName) error {
	return api.Errorf(http.StatusNotFound, "there is no channel %q: see `drover notifications channels list`", name)
}

func (s *Service) send(ctx context.Context, stored *channel, n api.Notification) error {
	whole, err := s.Key.Open(purpose(stored.Name), stored.Whole)
	if err != nil {
		return err
	}
	var c api.Channel
	if err := json.Unmarshal(whole, &c); err != nil {
		return err
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM([]byte(c.CA))
	}
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	n.Deliveries = nil
	if c.SMTP != nil {
		return sendMail(ctx, c.SMTP, trust, n)
	}
	return postWebhook(ctx, c.Webhook, trust, n)
}
