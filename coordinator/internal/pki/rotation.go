package pki

import (
	"bytes"
	"context"
	"crypto/x509"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Rotation replaces the authority in two steps, between which the agents renew their certificates by themselves.
type Rotation struct {
	Store *store.Store
	CA    *CA

	mu sync.Mutex
	// moved holds the machines that have called with a certificate of the authority movedTo. Agents call every minute,
	// so a new leader soon knows it again.
	moved   map[api.MachineName]bool
	movedTo *authority
}

// Admit checks a verified certificate against the authorities of this moment, since a connection can outlast them.
func (r *Rotation) Admit(leaf *x509.Certificate) error {
	a := r.CA.authority()
	switch {
	case a.previous != nil && bytes.Equal(leaf.RawIssuer, a.previous.RawSubject):
	case !bytes.Equal(leaf.RawIssuer, a.certificate.RawSubject):
		return api.Errorf(http.StatusUnauthorized, "this certificate's authority has been retired: join again with a new token")
	case a.previous != nil:
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.movedTo != a {
			r.movedTo, r.moved = a, map[api.MachineName]bool{}
		}
		r.moved[api.MachineName(leaf.Subject.CommonName)] = true
	}
	return nil
}

func (r *Rotation) status() api.Authority {
	a := r.CA.authority()
	status := api.Authority{Pin: r.CA.Pin(), PEM: string(r.CA.PEM()), Expires: a.certificate.NotAfter, Rotating: a.previous != nil, Waiting: []api.MachineName{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range records.Living(r.Store.State()) {
		// A suspended machine enrols afresh when it resumes.
		if status.Rotating && m.Phase != api.Suspended && m.Phase != api.Deleting && (r.movedTo != a || !r.moved[m.Name]) {
			status.Waiting = append(status.Waiting, m.Name)
		}
	}
	return status
}

func (r *Rotation) start(tx *store.Tx) error {
	old, err := open(tx.State, r.CA.sealKey)
	if err != nil {
		return err
	}
	if old.previous != nil {
		return api.Errorf(http.StatusConflict, "a rotation is under way: end it with `drover ca finish` first")
	}
	made, err := generate(old, r.CA.sealKey, time.Now())
	if err == nil {
		authorities.Put(tx, current, made)
	}
	return err
}

func (r *Rotation) finish(tx *store.Tx, force bool) error {
	if waiting := r.status().Waiting; len(waiting) > 0 && !force {
		return api.Errorf(http.StatusConflict, "not every machine has moved to the new authority (%d to go, such as %s): wait, or pass --force and join those again", len(waiting), waiting[0])
	}
	authorities.Edit(tx, current, func(s *stored) { s.Previous, s.Bridge = nil, nil })
	return nil
}

// Register adds the operators' operations.
func (r *Rotation) Register(a huma.API) {
	rest.Handle(a, rest.Route{ID: "getAuthority", Method: http.MethodGet, Path: "/v1/ca", Summary: "Read the certificate authority"},
		func(context.Context, *rest.None) (api.Authority, error) { return r.status(), nil })

	rest.Handle(a, rest.Route{ID: "startRotation", Method: http.MethodPost, Path: "/v1/ca/rotation", Summary: "Make a new authority, and trust both"},
		func(ctx context.Context, _ *rest.None) (api.Authority, error) {
			err := r.Store.Update(ctx, r.start)
			return r.status(), err
		})

	type ending struct {
		Force bool `query:"force" doc:"Also if machines are left behind."`
	}
	rest.Handle(a, rest.Route{ID: "finishRotation", Method: http.MethodDelete, Path: "/v1/ca/rotation", Summary: "Stop trusting the old authority"},
		func(ctx context.Context, in *ending) (api.Authority, error) {
			err := r.Store.Update(ctx, func(tx *store.Tx) error { return r.finish(tx, in.Force) })
			return r.status(), err
		})
}
