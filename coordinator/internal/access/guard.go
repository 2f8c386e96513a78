package access

import (
	"net/http"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
)

// Guard lets through only requests with a valid bearer token.
func Guard(s *store.Store, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if Find(s.State(), web.Bearer(r)) == nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			web.Fail(w, api.Errorf(http.StatusUnauthorized, "the token is missing or not valid: send the one in the coordinator's admin.yaml as a bearer token"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
