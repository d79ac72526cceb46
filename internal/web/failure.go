package web

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"
)

// failure is a page that has nothing else to show.
type failure struct {
	status          int
	Heading, Detail string
	// advice, if there is any, stands in place of the detail.
	advice Group
}

func (f failure) Error() string { return f.Detail }

var errNoSuchPage = failure{status: http.StatusNotFound, Heading: "There is no such page", Detail: "Check the address."}

func badAddress(detail string) error {
	return failure{status: http.StatusBadRequest, Heading: "The address has a mistake", Detail: detail}
}

func failureOf(err error) failure {
	f, isOurs := errors.AsType[failure](err)
	switch {
	case isOurs:
		return f
	case meta.IsNoMatchError(err):
		return failure{status: http.StatusOK, Heading: "Paddock is not installed in this cluster", advice: Group{
			P(Text("If this is the cluster that you mean, install the chart as docs/getting-started.md describes. " +
				"This page then says what comes next.")),
			command("helm install paddock manifests/chart -n paddock-system --create-namespace"),
			P(Text("For another cluster, start the dashboard again with "), code("--context"), Text(".")),
		}}
	case apierrors.IsForbidden(err):
		return failure{status: http.StatusOK, Heading: "You may not read this", advice: Group{
			P(Text("Name a namespace in which you have the role "), code("view"), Text(".")),
			command("paddock dashboard -n NAMESPACE"), quiet(err.Error()),
		}}
	default:
		return failure{status: http.StatusBadGateway, Heading: "The cluster could not be read", Detail: err.Error()}
	}
}

func (v *visit) fail(err error) {
	f := failureOf(err)
	v.send(f.status, content{title: f.Heading, main: Group{
		Section(Class("blank"), H1(Text(f.Heading)), If(f.advice == nil, P(Text(f.Detail))), f.advice),
	}})
}
