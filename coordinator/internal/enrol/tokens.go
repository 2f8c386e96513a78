// Package enrol lets machines in: it issues join tokens and trades each for one certificate.
//
// A token is "<subject>.<secret>". The secret is derived from the subject with the seal key and never stored, so a
// repeated create call carries the same user data. The subject is a machine's ID or a stored token's.
package enrol

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const joinTokens store.Table[api.JoinTokenID, api.JoinToken] = "joinTokens"

// Desk issues and redeems join tokens.
type Desk struct {
	Store *store.Store
	Key   *seal.Key
	CA    *pki.CA
	View  *kube.View
}

func (d *Desk) token(subject string) string {
	return subject + "." + d.Key.Derive(seal.Purpose("join "+subject))
}

func refuse(format string, args ...any) error {
	return api.Errorf(http.StatusForbidden, format, args...)
}

func (d *Desk) subjectOf(token string) (string, error) {
	subject, _, _ := strings.Cut(token, ".")
	if subtle.ConstantTimeCompare([]byte(token), []byte(d.token(subject))) != 1 {
		return "", refuse("the join token is not one of this coordinator's: copy it again, whole")
	}
	return subject, nil
}

func (d *Desk) invitation(subject string, expires time.Time) api.Invitation {
	return api.Invitation{
		ID: api.JoinTokenID(subject), Servers: records.ClusterOf(d.Store.State()).Servers,
		CAPin: d.CA.Pin(), Token: d.token(subject), Expires: expires,
	}
}

// InvitationFor returns what a bought machine joins with.
func (d *Desk) InvitationFor(m *api.Machine) api.Invitation {
	return d.invitation(subjectFor(m), m.JoinBy)
}

func subjectFor(m *api.Machine) string { return fmt.Sprintf("%s-%d", m.ID, m.Enrolment.Round) }

// Invite issues a token for one self-managed machine.
func (d *Desk) Invite(ctx context.Context, spec api.JoinTokenSpec) (api.Invitation, error) {
	spec.Default()
	if err := spec.Validate(); err != nil {
		return api.Invitation{}, err
	}
	now := time.Now()
	token := api.JoinToken{ID: api.JoinTokenID(records.RandomID(10)), JoinTokenSpec: spec, Expires: now.Add(spec.TTL.Std())}
	err := d.Store.Update(ctx, func(tx *store.Tx) error {
		for _, old := range joinTokens.All(tx.State) {
			if now.After(old.Expires) {
				joinTokens.Delete(tx, old.ID)
			}
		}
		joinTokens.Put(tx, token.ID, &token)
		return nil
	})
	return d.invitation(string(token.ID), token.Expires), err
}

// Tokens lists the stored tokens that have not expired.
func (d *Desk) Tokens() []*api.JoinToken {
	return slices.DeleteFunc(joinTokens.All(d.Store.State()), func(t *api.JoinToken) bool { return time.Now().After(t.Expires) })
}

// Revoke forgets a token.
func (d *Desk) Revoke(ctx context.Context, id api.JoinTokenID) (token *api.JoinToken, err error) {
	err = d.Store.Update(ctx, func(tx *store.Tx) error {
		if token = joinTokens.Get(tx.State, id); token == nil {
			return api.Errorf(http.StatusNotFound, "there is no such join token: see `drover tokens list`")
		}
		joinTokens.Delete(tx, id)
		return nil
	})
	return token, err
}

// redeemable returns the stored token, if the subject is one's, and the machine that it stands for, if there is one yet.
func redeemable(s *store.State, subject string, now time.Time) (*api.JoinToken, *api.Machine, error) {
	token, m := joinTokens.Get(s, api.JoinTokenID(subject)), invited(s, subject)
	switch {
	case token != nil && now.After(token.Expires), token == nil && m != nil && now.After(m.JoinBy):
		return nil, nil, refuse("the join token has expired: create a new one with `drover tokens create`")
	case token != nil && token.UsedBy == "":
		return token, nil, nil
	case m == nil || m.Phase.Leaving():
		return nil, nil, refuse("the join token is no longer valid: create a new one with `drover tokens create`")
	}
	return token, m, nil
}

// Expected returns the machine that a token admits. One that has no record yet has only its role.
func (d *Desk) Expected(token string) (*api.Machine, error) {
	subject, err := d.subjectOf(token)
	if err != nil {
		return nil, err
	}
	stored, m, err := redeemable(d.Store.State(), subject, time.Now())
	if err == nil && m == nil {
		m = &api.Machine{Role: stored.Role}
	}
	return m, err
}

// Booting returns the bought machine that a token is still good for.
func (d *Desk) Booting(token string) (*api.Machine, error) {
	subject, err := d.subjectOf(token)
	if err != nil {
		return nil, err
	}
	m := invited(d.Store.State(), subject)
	if m == nil || !m.Phase.Starting() || m.Enrolment.KeyHash != "" {
		return nil, refuse("the join token is no longer valid")
	}
	return m, nil
}

// invited returns the machine that a token's subject stands for, or nil.
func invited(s *store.State, subject string) *api.Machine {
	id, _, _ := strings.Cut(subject, "-")
	token := joinTokens.Get(s, api.JoinTokenID(subject))
	for _, m := range records.Living(s) {
		if token != nil && m.ID == token.UsedBy || m.ID == api.MachineID(id) && subjectFor(m) == subject {
			return m
		}
	}
	return nil
}
