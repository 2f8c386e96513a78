package gcp

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"sync"

	"golang.org/x/oauth2/jws" //nolint:staticcheck // the counterpart of what signs the assertion

	"drover.dev/drover/pkg/api"
)

const accessToken = "lab-gcp-token" //nolint:gosec // opens nothing but the emulator

// ServiceAccount is the only one that the emulator accepts.
const ServiceAccount = "drover@" + Project + ".iam.gserviceaccount.com"

var privateKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// Credentials returns the service account's key, for an emulator at a URL.
func Credentials(url string) api.Credentials {
	key, _ := json.Marshal(object{ // plain data
		"type": "service_account", "project_id": Project, "client_email": ServiceAccount, "token_uri": url + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(privateKey())})),
	})
	return api.Credentials{ServiceAccountKey: string(key)}
}

func issueToken(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	assertion := r.PostFormValue("assertion")
	if claims, err := jws.Decode(assertion); err != nil || claims.Iss != ServiceAccount || jws.Verify(assertion, &privateKey().PublicKey) != nil {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error": "invalid_grant", "error_description": "Invalid grant: account not found"}`)
		return
	}
	_, _ = io.WriteString(w, `{"access_token": "`+accessToken+`", "token_type": "Bearer", "expires_in": 3599}`)
}

func (a *API) metadata(id int64) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /computeMetadata/v1/instance/preempted", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Metadata-Flavor", "Google")
		switch server, _ := a.Get(id); {
		case r.Header.Get("Metadata-Flavor") != "Google":
			w.WriteHeader(http.StatusForbidden)
		case server.ReclaimAt.IsZero():
			_, _ = io.WriteString(w, "FALSE")
		default:
			_, _ = io.WriteString(w, "TRUE")
		}
	})
	return mux
}
