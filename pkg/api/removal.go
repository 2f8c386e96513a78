package api

import "time"

// Sequel is what follows a drain.
type Sequel string

// The sequels of a drain.
const (
	ThenDelete  Sequel = ""
	ThenSuspend Sequel = "suspend"
	// ThenHold leaves the machine cordoned.
	ThenHold Sequel = "hold"
	// ThenUpgrade changes the kubelet in place, and returns the machine to service.
	ThenUpgrade Sequel = "upgrade"
)

// Removal is the intent to take a machine out of service.
type Removal struct {
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	Then   Sequel    `json:"then,omitempty" doc:"What follows the drain. Default: the machine is deleted."`
	// Voluntary removals evict no protected pod, and are called off when the drain cannot finish.
	Voluntary  bool      `json:"voluntary,omitempty"`
	Failed     bool      `json:"failed,omitempty" doc:"The machine ends as Failed rather than Deleted."`
	Patient    bool      `json:"patient,omitempty" doc:"The drain has no deadline."`
	DrainBy    time.Time `json:"drainBy,omitzero"`
	Evicting   bool      `json:"evicting,omitempty" doc:"The node is cordoned and out of its load balancers, and evictions have begun."`
	EmptyAt    time.Time `json:"emptyAt,omitzero" doc:"When the drain ended."`
	UpgradeTo  string    `json:"upgradeTo,omitempty"`
	ServerGone bool      `json:"serverGone,omitempty" doc:"The cloud has confirmed it, and the bill has stopped."`
	LeftPods   []string  `json:"leftPods,omitempty" doc:"What was still running when the drain's time ran out."`
	Warning    string    `json:"warning,omitempty"`
}

// Cause is why a machine is replaced.
type Cause string

// The causes of a replacement.
const (
	ForConsolidation Cause = "consolidation"
	ForLifetime      Cause = "lifetime"
	ForUpdate        Cause = "update"
	ForRecreate      Cause = "recreate"
	ForRepair        Cause = "repair"
	ForNotice        Cause = "notice"
)

// Replacement is the intent to remove a machine once others are Ready to take its pods.
type Replacement struct {
	Cause  Cause     `json:"cause"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Voluntary is handed on to the Removal.
	Voluntary bool          `json:"voluntary,omitempty"`
	By        []MachineName `json:"by,omitempty" doc:"The new machines. Empty while none has been bought."`
	Renewal   bool          `json:"renewal,omitempty" doc:"The new machine is to be like the old one, and another is tried if it fails."`
	Done      bool          `json:"done,omitempty" doc:"The old machine's pods are gone, and the new machines are in service."`
	Failures  int           `json:"failures,omitempty"`
	Waiting   string        `json:"waiting,omitempty" doc:"Why no new machine has been bought."`
}

// Notice is a cloud's word that it will take a spot machine back.
type Notice struct {
	At        time.Time `json:"at"`
	ReclaimAt time.Time `json:"reclaimAt"`
}

// CalledOff tells of the last drain, replacement, suspension or resumption that was given up.
type CalledOff struct {
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	Cause  Cause     `json:"cause,omitempty" doc:"Set if it was a replacement."`
}

// WantsSuccessor reports whether a machine is to be renewed, and nothing has been bought for that yet.
func (m *Machine) WantsSuccessor() bool {
	return m.Replacement != nil && m.Replacement.Renewal && len(m.Replacement.By) == 0
}
