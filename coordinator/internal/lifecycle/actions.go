package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
	"drover.dev/drover/pkg/drain"
)

// ListLag is how long a cloud's lists may leave out a new server.
const ListLag = 90 * time.Second

func (t *term) act(ctx context.Context, m *api.Machine, j *job) error {
	// The job before this one may have changed the record since the pass read it.
	latest := records.Machines.Get(t.Store.State(), m.Name)
	if latest == nil || latest.ID != m.ID || latest.Phase != m.Phase || latest.Server.ID != m.Server.ID ||
		(latest.Suspension == nil) != (m.Suspension == nil) {
		return nil
	}
	m = latest
	switch j.action {
	case Create:
		return t.create(ctx, m, j)
	case Drain:
		return t.drain(ctx, m)
	case Uncordon:
		return t.Drainer.Uncordon(ctx, m.Name)
	case Cordon:
		return t.Drainer.Cordon(ctx, m.Name)
	case Snapshot:
		return t.snapshot(ctx, m)
	case Park:
		return t.park(ctx, m, j)
	case RestoreNode:
		return t.restoreNode(ctx, m)
	case DropSnapshot:
		return t.dropSnapshots(ctx, m)
	case Delete:
		return t.delete(ctx, m, j)
	case Wait:
	}
	return nil
}

func (t *term) edit(ctx context.Context, m *api.Machine, edit func(*api.Machine, time.Time)) error {
	return t.Store.Update(ctx, func(tx *store.Tx) error {
		record(tx, m, func(m *api.Machine) { edit(m, time.Now()) })
		return nil
	})
}

func (t *term) create(ctx context.Context, m *api.Machine, j *job) error {
	driver, err := t.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	launch := cloud.Launch{Machine: m, UserData: bootscript.For(t.Desk.InvitationFor(m)), Serial: m.Resumes}
	if m.Suspension != nil {
		launch.Snapshot = m.Suspension.Snapshot.ID
	}
	server, err := driver.Create(ctx, launch)
	j.unsure = j.unsure || !cloud.Refused(err)
	if err == nil {
		return t.edit(ctx, m, func(m *api.Machine, now time.Time) {
			m.Server = server.Server
			m.Advance(api.Provisioned, now)
		})
	}
	if !cloud.Refused(err) || errors.Is(err, cloud.ErrThrottled) {
		return err
	}
	if j.unsure {
		// The refusal may be of the repeat alone: the first call's server could be what fills the quota.
		if found, lookErr := find(ctx, driver, m); lookErr != nil || len(found) > 0 {
			return errors.Join(lookErr, t.adopt(ctx, m, found))
		}
		if time.Since(m.Since()) < ListLag {
			return fmt.Errorf("%w; waiting to see whether an earlier call made a server", err)
		}
	}
	soldOut := errors.Is(err, cloud.ErrNoStock)
	if soldOut {
		t.Market.SoldOut(m.OfferKey, time.Now())
	}
	return t.edit(ctx, m, func(m *api.Machine, now time.Time) {
		if m.Enrolment.KeyHash == "" {
			Fail(m, api.Removal{Reason: fmt.Sprintf("%s in %s: %v", m.InstanceType, m.Zone, err), Failed: !soldOut}, now)
			if !j.unsure && m.Suspension == nil {
				finish(m, now)
			}
		}
	})
}

func (t *term) adopt(ctx context.Context, m *api.Machine, found []cloud.Server) error {
	if len(found) == 0 {
		return nil
	}
	return t.edit(ctx, m, func(m *api.Machine, now time.Time) {
		m.Server = found[0].Server
		m.Advance(api.Provisioned, now)
	})
}

// find returns the servers that carry a machine's tag.
func find(ctx context.Context, driver cloud.Driver, m *api.Machine) (found []cloud.Server, err error) {
	servers, err := driver.List(ctx, []api.Region{m.Region})
	for _, server := range servers {
		if server.Machine == m.ID {
			found = append(found, server)
		}
	}
	return found, err
}

// drain does one pass in the place of an agent that is gone.
func (t *term) drain(ctx context.Context, m *api.Machine) error {
	progress, err := t.Drainer.Pass(ctx, m.Name, m.Removal.Voluntary)
	if err != nil {
		return err
	}
	report := t.Presence.Of(m.ID, time.Now()).Report
	report.Drain = &agentapi.DrainReport{Started: m.Removal.At, Progress: progress}
	if t.Presence.Report(m, report); progress.State != drain.Done {
		return errNotYet
	}
	return nil
}

func (t *term) delete(ctx context.Context, m *api.Machine, j *job) error {
	if err := t.dismantle(ctx, m, j); err != nil {
		return err
	}
	if m.Suspension != nil {
		if err := t.dropSnapshots(ctx, m); err != nil {
			return fmt.Errorf("the server is gone, but not its snapshot: %w", err)
		}
	}
	return t.edit(ctx, m, finish)
}

// dismantle deletes a machine's server and then its Node.
func (t *term) dismantle(ctx context.Context, m *api.Machine, j *job) error {
	if !m.SelfManaged() && !m.Removal.ServerGone {
		if err := t.deleteServer(ctx, m, j); err != nil {
			return err
		}
	}
	if m.Role == api.Adopted {
		return nil
	}
	if err := t.deleteNode(ctx, m); err != nil {
		noteErr := t.edit(ctx, m, func(m *api.Machine, _ time.Time) { m.Removal.ServerGone = true })
		return errors.Join(fmt.Errorf("its Node is still there: %w", err), noteErr)
	}
	return nil
}

func (t *term) deleteServer(ctx context.Context, m *api.Machine, j *job) error {
	driver, err := t.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	if m.Server.ID != "" {
		return driver.Delete(ctx, cloud.ServerOf(m))
	}
	if !j.unsure {
		return nil
	}
	asked := time.Now()
	found, err := find(ctx, driver, m)
	if err != nil {
		return err
	}
	if len(found) == 0 && asked.Sub(m.Since()) < ListLag {
		return errors.New("waiting to see whether the cloud made a server after all")
	}
	if err := t.adopt(ctx, m, found); err != nil {
		return err
	}
	for _, server := range found {
		if err := driver.Delete(ctx, server); err != nil {
			return err
		}
	}
	return nil
}

// deleteNode asks the API server and not the view, which may not show a Node that has only just registered.
func (t *term) deleteNode(ctx context.Context, m *api.Machine) error {
	if m.Enrolment.KeyHash == "" {
		return nil
	}
	nodes := t.View.Client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, string(m.Name), metav1.GetOptions{})
	if err == nil && node.Spec.ProviderID == m.ID.ProviderID() {
		err = nodes.Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
