package agentapi

import (
	"context"
	"log/slog"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/notice"
	"drover.dev/drover/pkg/wake"
)

// noticePatience is how long an agent under notice leaves the first move to the coordinator, which buys the replacement
// before any pod is evicted.
const noticePatience = 2 * time.Second

// Upkeep is the part of Desired that concerns the machine's lifecycle.
type Upkeep struct {
	// Suspend asks the agent to stop its services and flush the disk. It tells one attempt from the next.
	Suspend string `json:"suspend,omitempty"`
	// Notices is set on a spot machine.
	Notices *notice.Source `json:"notices,omitempty"`
}

// UpkeepReport is the part of Report that concerns the machine's lifecycle.
type UpkeepReport struct {
	// Quiet repeats Suspend once the disk is ready for its snapshot.
	Quiet  string        `json:"quiet,omitempty"`
	Notice *NoticeReport `json:"notice,omitempty"`
}

// NoticeReport passes on a spot notice.
type NoticeReport struct {
	ReclaimAt time.Time `json:"reclaimAt"`
	// Alone is set once the agent has begun to drain without the coordinator.
	Alone bool `json:"alone,omitempty"`
}

// AwaitNotice waits for a spot notice and reports it. Unless the coordinator then orders a drain, it drains the node
// itself. It returns when that is done, or when ctx ends.
func (s *Session) AwaitNotice(ctx context.Context, w *notice.Watcher, node api.MachineName, connect func() (*drain.Drainer, error)) {
	reclaimAt, err := w.Wait(ctx)
	if err != nil {
		return
	}
	slog.Warn("the cloud is taking this machine back", "at", reclaimAt)
	s.Edit(func(r *Report) { r.Notice = &NoticeReport{ReclaimAt: reclaimAt} })
	if !wake.Sleep(ctx, noticePatience) {
		return
	}
	s.Edit(func(r *Report) { r.Notice = &NoticeReport{ReclaimAt: reclaimAt, Alone: r.Drain == nil} })
	// Even beside an ordered drain: that may be a voluntary one from a coordinator that has since gone down.
	for {
		drainer, err := connect()
		if err == nil {
			err = drainer.Close(ctx, node)
		}
		if err == nil {
			drainer.Run(ctx, node, false, func(drain.Progress) {})
			return
		}
		if slog.Warn("cannot start the drain", "error", err); !wake.Sleep(ctx, time.Second) {
			return
		}
	}
}
