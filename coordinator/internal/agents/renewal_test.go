package agents_test

import (
	"net/http"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/agentapi"
)

func TestACertificateIsRenewedOnlyForItsOwnKey(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		request := rig.NewEnrolRequest(invite(r).Token)
		self := enrol(r, request)
		renew := func(csr []byte) (agentapi.Renewed, error) {
			return r.As[agentapi.Renewed](r.Context(), self, http.MethodPost, agentapi.PathRenew, agentapi.Certificate{PEM: csr})
		}
		_, err := renew(rig.NewEnrolRequest("").CSR)
		wantStatus(r, "another key", err, http.StatusUnprocessableEntity)
		r.Pass(time.Minute)
		renewed, err := renew(request.CSR)
		r.Must(err)
		chain, err := cert.ParseCertsPEM(renewed.Certificate)
		r.Must(err)
		if _, err := poll(r, rig.Caller{Certificate: chain[0]}); err != nil || !chain[0].NotAfter.After(self.Certificate.NotAfter) {
			r.Errorf("the new certificate lasts until %s, and gets %v", chain[0].NotAfter, err)
		}
	})
}
