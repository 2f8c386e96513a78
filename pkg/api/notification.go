package api

import "time"

// NotificationID identifies a notification.
type NotificationID string

// Severity says how much a notification matters.
type Severity string

// The severities.
const (
	SeverityInfo    Severity = "info"
	SeverityWarning Severity = "warning"
	SeverityFailure Severity = "failure"
)

// Notification tells the operator of something that has happened or is about to.
type Notification struct {
	ID         NotificationID `json:"id"`
	At         time.Time      `json:"at"`
	Severity   Severity       `json:"severity"`
	Fleet      FleetName      `json:"fleet,omitempty"`
	Machine    MachineName    `json:"machine,omitempty"`
	Subject    string         `json:"subject"`
	Message    string         `json:"message"`
	Read       bool           `json:"read"`
	Deliveries []Delivery     `json:"deliveries,omitempty"`
}

// ChannelName names a way of sending notifications.
type ChannelName string

// DeliveryState is how far the sending of a notification has come.
type DeliveryState string

// The states of a delivery.
const (
	DeliveryPending DeliveryState = "pending"
	DeliverySent    DeliveryState = "sent"
	DeliveryFailed  DeliveryState = "failed"
)

// Delivery is the sending of one notification through one channel.
type Delivery struct {
	Channel  ChannelName   `json:"channel"`
	State    DeliveryState `json:"state"`
	Attempts int           `json:"attempts,omitempty"`
	NextTry  time.Time     `json:"nextTry,omitzero"`
	Error    string        `json:"error,omitempty"`
}
