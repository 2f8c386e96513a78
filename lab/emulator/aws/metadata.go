package aws

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// metadata is IMDSv2: nothing is told without a token.
func (a *API) metadata(id int64) http.Handler {
	token := "token-of-" + idOf("i", id)
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		const header = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
		if seconds, err := strconv.Atoi(r.Header.Get(header)); err != nil || seconds < 1 || seconds > 21600 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set(header, r.Header.Get(header))
		_, _ = io.WriteString(w, token)
	})
	mux.HandleFunc("GET /latest/meta-data/spot/instance-action", func(w http.ResponseWriter, r *http.Request) {
		switch server, _ := a.Get(id); {
		case r.Header.Get("X-Aws-Ec2-Metadata-Token") != token:
			w.WriteHeader(http.StatusUnauthorized)
		case server.ReclaimAt.IsZero():
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = fmt.Fprintf(w, `{"action": "terminate", "time": %q}`, server.ReclaimAt.UTC().Format(time.RFC3339))
		}
	})
	return mux
}
