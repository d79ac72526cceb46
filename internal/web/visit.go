package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/why"
)

// visit is one request that has shown the key.
type visit struct {
	*Dashboard
	response http.ResponseWriter
	request  *http.Request
	query    url.Values
	now      time.Time
	// zone is the browser's, once its script has said so. Until then it is this machine's.
	zone *time.Location
}

func (v *visit) ctx() context.Context { return v.request.Context() }

// access is what each request for a page must carry.
func (v *visit) access() url.Values {
	access := url.Values{"key": {v.key}}
	if v.zone != time.Local {
		access.Set("zone", v.zone.String())
	}
	return access
}

// href takes the names and values of the query in turn, and leaves out those that are empty.
func (v *visit) href(path string, pairs ...string) string {
	query := v.access()
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return path + "?" + query.Encode()
}

// poolHref is empty for the jobs of bare pods, which have no pool in common.
func (v *visit) poolHref(pool poolkey.Pool, pairs ...string) string {
	if pool.Name == "" {
		return ""
	}
	return v.href(fmt.Sprintf("/pools/%s/%s/%s", url.PathEscape(pool.Namespace),
		url.PathEscape(strings.ToLower(pool.Kind)), url.PathEscape(pool.Name)), pairs...)
}

// jobHref is empty unless the job's view could do something with that link.
func (v *visit) jobHref(link string) string {
	if _, err := why.ParseLink(link); err != nil {
		return ""
	}
	return v.href("/job", "link", link)
}

// onGitHub gives back the link of a job or a run at that GitHub, and nothing for any other text.
func onGitHub(github, link string) string {
	home, homeErr := url.Parse(github)
	address, err := url.Parse(link)
	if _, notOfJob := why.ParseLink(link); errors.Join(homeErr, err, notOfJob) != nil {
		return ""
	}
	isWeb := address.Scheme == "https" || address.Scheme == "http"
	if !isWeb || address.Scheme != home.Scheme || !strings.EqualFold(address.Host, home.Host) || address.User != nil {
		return ""
	}
	return address.String()
}

// clock is a time in the viewer's zone, with its day unless that is today.
func (v *visit) clock(at time.Time) string {
	at = at.In(v.zone)
	if at.Format(time.DateOnly) == v.now.In(v.zone).Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format("2 Jan 15:04:05")
}

func (v *visit) zoneName() string { return v.now.In(v.zone).Format("MST") }

func (v *visit) age(since time.Time) string { return duration.HumanDuration(max(v.now.Sub(since), 0)) }
