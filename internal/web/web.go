// Package web serves the dashboard's pages. What they say comes from the packages that the commands print.
//
// The pages are Go functions and not templates. A template can call any method by its name, so the linker would keep
// every method of every Kubernetes type, and the operator's program would be a third larger.
package web

import (
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/report/mirror"
)

//go:embed static
var files embed.FS

// Cluster is a mirror of one. Open pages are computed again every few seconds, so it must not pass their lists on.
type Cluster interface {
	client.Reader
	ForgetRefusals()
	Outage() *mirror.Outage
}

// Options say what a dashboard shows.
type Options struct {
	Cluster Cluster
	// Name tells the user which cluster it is.
	Name string
	// Namespace is the one to try for a user who may not list them. Home is the operator's, and may be empty.
	Namespace, Home string
}

// Dashboard is the handler of all pages. It must listen on loopback only.
type Dashboard struct {
	Options
	// key is in each link. A cookie would also go to whoever serves another port of this machine.
	key    string
	routes *http.ServeMux
}

// New makes a dashboard with a new key.
func New(options Options) *Dashboard {
	d := &Dashboard{Options: options, key: rand.Text(), routes: http.NewServeMux()}
	d.routes.Handle("GET /static/", http.FileServerFS(files))
	for pattern, serve := range map[string]func(*visit){
		"/{$}":                             page(readFleet, (*visit).fleetPage),
		"/pools/{namespace}/{kind}/{name}": page(readPool, (*visit).poolPage),
		"/job":                             page(readJob, (*visit).jobPage),
		"/usage":                           page(readUsage, (*visit).usagePage),
		"/usage.csv":                       serveCSV,
		"/":                                func(v *visit) { v.fail(errNoSuchPage) },
	} {
		d.routes.Handle("GET "+pattern, d.behindKey(serve))
	}
	return d
}

// Link opens the dashboard that listens at that address.
func (d *Dashboard) Link(address string) string { return "http://" + address + "/?key=" + d.key }

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// ServeHTTP refuses any other host name, since a page elsewhere can point its own name at this machine.
func (d *Dashboard) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	header := response.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if !slices.Contains([]string{"127.0.0.1", "localhost"}, (&url.URL{Host: request.Host}).Hostname()) {
		http.Error(response, "The dashboard answers only to 127.0.0.1 and localhost.", http.StatusMisdirectedRequest)
		return
	}
	d.routes.ServeHTTP(response, request)
}

func (d *Dashboard) behindKey(serve func(*visit)) http.Handler {
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		query := request.URL.Query()
		if subtle.ConstantTimeCompare([]byte(query.Get("key")), []byte(d.key)) != 1 {
			writePage(response, http.StatusForbidden, lockedPage())
			return
		}
		if !query.Has("refresh") { // A person has asked, who may have been given a role since.
			d.Cluster.ForgetRefusals()
		}
		v := &visit{Dashboard: d, response: response, request: request, query: query, now: time.Now(), zone: time.Local}
		if zone, err := time.LoadLocation(query.Get("zone")); err == nil && query.Get("zone") != "" {
			v.zone = zone
		}
		serve(v)
	})
}
