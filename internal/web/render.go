package web

import (
	"bytes"
	"errors"
	"html/template"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/report/doctor"
	"github.com/paddock/paddock/internal/report/mirror"
)

// frame is what every page has around its view.
type frame[View any] struct {
	View          View
	Name, Cluster string
	Now           time.Time
	// Outage and Leaderless each say that the figures are old.
	Outage     *mirror.Outage
	Leaderless doctor.Result
}

// page serves the view that has its template in pages/NAME.html.
func page[View any](name string, read func(*visit) (View, error)) func(*visit) {
	return func(v *visit) {
		if view, err := read(v); err != nil {
			v.fail(err)
		} else {
			render(v, name, http.StatusOK, view)
		}
	}
}

// render parses the templates each time, which takes a millisecond, and costs an operator nothing at its start.
func render[View any](v *visit, name string, status int, view View) {
	var html bytes.Buffer
	pages, err := template.New("layout.html").Funcs(v.functions()).
		ParseFS(files, "pages/layout.html", "pages/parts.html", "pages/"+name+".html")
	if err == nil {
		err = pages.Execute(&html, frame[View]{
			View: view, Name: name, Cluster: v.Name, Now: v.now, Outage: v.Cluster.Outage(),
			Leaderless: doctor.GlanceAtLeaders(v.ctx(), v.Cluster),
		})
	}
	if err != nil {
		http.Error(v.response, err.Error(), http.StatusInternalServerError)
		return
	}
	v.response.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.response.WriteHeader(status)
	_, _ = v.response.Write(bytes.Map(blankIfUnsafe, html.Bytes()))
}

// blankIfUnsafe keeps a name from reordering the text around it, which escaping does not prevent.
func blankIfUnsafe(r rune) rune {
	if r != '\n' && redact.IsUnsafe(r) {
		return ' '
	}
	return r
}

// failure is a page that has nothing else to show.
type failure struct {
	status          int
	Heading, Detail string
	// Each of these has the page say what to do.
	IsNotInstalled, IsForbidden bool
}

func (f failure) Error() string { return f.Detail }

var errNoSuchPage = failure{status: http.StatusNotFound, Heading: "There is no such page", Detail: "Check the address."}

func badAddress(detail string) error {
	return failure{status: http.StatusBadRequest, Heading: "The address has a mistake", Detail: detail}
}

func (v *visit) fail(err error) {
	f, isOurs := errors.AsType[failure](err)
	switch {
	case isOurs:
	case meta.IsNoMatchError(err):
		f = failure{status: http.StatusOK, Heading: "Paddock is not installed in this cluster", IsNotInstalled: true}
	case apierrors.IsForbidden(err):
		f = failure{status: http.StatusOK, Heading: "You may not read this", Detail: err.Error(), IsForbidden: true}
	default:
		f = failure{status: http.StatusBadGateway, Heading: "The cluster could not be read", Detail: err.Error()}
	}
	render(v, "failure", f.status, f)
}
