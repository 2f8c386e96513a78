package rig

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"

	"drover.dev/drover/pkg/api"
)

var errNoCoordinator = errors.New("connection refused")

// Caller is who makes a request.
type Caller struct {
	Token       string
	Certificate *x509.Certificate
}

// Serve hands a raw request to the coordinator.
func (r *Rig) Serve(request *http.Request) (*httptest.ResponseRecorder, error) {
	running := r.running.Load()
	if running.ctx.Err() != nil {
		return nil, errNoCoordinator
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer context.AfterFunc(running.ctx, cancel)()
	recorder := httptest.NewRecorder()
	running.app.Handler().ServeHTTP(recorder, request.WithContext(ctx))
	if ctx.Err() != nil || running.ctx.Err() != nil {
		return nil, errNoCoordinator
	}
	return recorder, nil
}

// As sends a request with in as its JSON body, unless that is nil. A refusal is an *api.Error.
func (r *Rig) As[Out any](ctx context.Context, caller Caller, method, path string, in any) (out Out, err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
	}
	request := httptest.NewRequestWithContext(ctx, method, "https://coordinator.invalid:7443"+path, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	if caller.Token != "" {
		request.Header.Set("Authorization", "Bearer "+caller.Token)
	}
	if caller.Certificate != nil {
		request.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{caller.Certificate}, VerifiedChains: [][]*x509.Certificate{{caller.Certificate}}}
	}
	reply, err := r.Serve(request)
	switch {
	case err != nil:
		return out, err
	case reply.Code >= http.StatusMultipleChoices:
		refusal := &api.Error{Message: reply.Body.String()}
		_ = json.Unmarshal(reply.Body.Bytes(), refusal)
		refusal.Status = reply.Code
		return out, refusal
	case reply.Body.Len() > 0:
		err = json.Unmarshal(reply.Body.Bytes(), &out)
	}
	return out, err
}

// Call sends a request as the administrator.
func (r *Rig) Call[Out any](method, path string, in any) (Out, error) {
	return r.As[Out](r.ctx, Caller{Token: r.Token}, method, path, in)
}

// MustCall is Call, failing the test on an error.
func (r *Rig) MustCall[Out any](method, path string, in any) Out {
	r.Helper()
	out, err := r.Call[Out](method, path, in)
	r.Must(err)
	return out
}
