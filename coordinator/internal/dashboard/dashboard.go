// Package dashboard serves the web interface. It is a client of the HTTP API like any other, and needs no build step.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed web
var files embed.FS

// policy allows nothing from another host, and no script or style but the files'.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Register adds the page and its files. They hold no data, so they need no token.
func Register(mux *http.ServeMux) {
	web, _ := fs.Sub(files, "web") // the name is valid
	server := http.FileServerFS(web)
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		server.ServeHTTP(w, r)
	})
	mux.Handle("GET /{$}", serve)
	mux.Handle("GET /ui/{file}", serve)
}
