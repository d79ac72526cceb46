package web

import (
	"bytes"
	"net/http"

	"maragu.dev/gomponents"

	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/report/doctor"
)

// page serves a view.
func page[View any](read func(*visit) (View, error), show func(*visit, View) content) func(*visit) {
	return func(v *visit) {
		if view, err := read(v); err != nil {
			v.fail(err)
		} else {
			v.send(http.StatusOK, show(v, view))
		}
	}
}

func (v *visit) send(status int, page content) {
	writePage(v.response, status, v.layout(page, v.Cluster.Outage(), doctor.GlanceAtLeaders(v.ctx(), v.Cluster)))
}

func writePage(response http.ResponseWriter, status int, page gomponents.Node) {
	var html bytes.Buffer
	_ = page.Render(&html) // Only the writer can fail.
	response.Header().Set("Content-Type", "text/html; charset=utf-8")
	response.WriteHeader(status)
	_, _ = response.Write(bytes.Map(blankIfUnsafe, html.Bytes()))
}

// blankIfUnsafe keeps a name from reordering the text around it, which escaping does not prevent.
func blankIfUnsafe(r rune) rune {
	if r != '\n' && redact.IsUnsafe(r) {
		return ' '
	}
	return r
}
