// Package web is the live page that a server shows at /.
//
// The page is static. It gets all that it shows from the JSON API, so it can see
// and do only what its user could with curl.
package web

import (
	"embed"
	"net/http"
)

//go:embed static
var files embed.FS

// policy keeps out any script but ours, and keeps the evict button out of other sites' frames.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"

// Register adds the page and its files to mux.
func Register(mux *http.ServeMux) {
	serve := func(w http.ResponseWriter, r *http.Request, name string) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache") // an upgrade changes the files
		http.ServeFileFS(w, r, files, "static/"+name)
	}
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, "page.html") })
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, r.PathValue("file")) })
}
