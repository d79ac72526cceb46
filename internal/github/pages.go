package github

import (
	"context"
	"fmt"
	"net/http"
	"time"

	gogithub "github.com/google/go-github/v93/github"
)

// page is what is kept of a reply, to answer for it when GitHub says "not modified".
type page[Item any] struct {
	etag  string
	items []Item
	more  bool
}

// getPage reads conditionally. It keeps the converted items rather than the body, which is many times larger.
func getPage[Wire, Item any](
	ctx context.Context, c *Client, path string, convert func(*Wire) ([]Item, bool),
) (page[Item], error) {
	request, err := c.request(ctx, http.MethodGet, path, nil)
	if err != nil {
		return page[Item]{}, err
	}
	entry, _ := c.pages.Get(path)
	cached, isCached := entry.(page[Item])
	if isCached {
		request.Header.Set("If-None-Match", cached.etag)
	}
	var wire Wire
	response, err := c.read(request, &wire)
	if response != nil && response.StatusCode == http.StatusNotModified && isCached {
		// A full last page can be unchanged and yet have gained a successor.
		cached.more = cached.more || response.NextPage != 0
		return cached, nil
	}
	if err != nil {
		return page[Item]{}, c.explain(ctx, err)
	}
	items, wellFormed := convert(&wire)
	if !wellFormed {
		return page[Item]{}, unavailable("the reply is not GitHub's; check the API URL and any proxy")
	}
	fresh := page[Item]{etag: response.Header.Get("Etag"), items: items, more: response.NextPage != 0}
	if fresh.etag != "" {
		c.pages.Add(path, fresh)
	}
	return fresh, nil
}

// getAll reads every page, or fails. The path ends in ? or &.
func getAll[Wire, Item any](
	ctx context.Context, c *Client, path string, convert func(*Wire) ([]Item, bool),
) ([]Item, error) {
	var all []Item
	for number := 1; number <= maxPages; number++ {
		current, err := getPage(ctx, c, fmt.Sprintf("%sper_page=%d&page=%d", path, pageSize, number), convert)
		if err != nil {
			return nil, err
		}
		if all = append(all, current.items...); !current.more {
			return all, nil
		}
	}
	return nil, unavailable("GitHub's list does not end")
}

// read sends a GET once its party's budgets allow. A list has waited already, as a whole.
func (c *Client) read(request *http.Request, wire any) (*gogithub.Response, error) {
	switch p, _ := partyOf(request); {
	case p.purpose == forOneRunner && c.limits.points.isExhausted(p):
		return nil, c.limits.tooFast(c.limits.points, "runners are being looked up")
	case p.purpose == forJobs && c.limits.reads.isExhausted(p):
		return nil, c.limits.refuse("reads", time.Now().Add(c.ReadDebt()),
			"the budget for reading jobs is spent; use a workflowJob trigger, or raise --github-reads-per-hour")
	case p.purpose == forFollowUp && c.limits.reads.isExhausted(p):
		return nil, c.limits.tooFast(c.limits.reads, "killed and waiting jobs are being looked up")
	case p.purpose == forJobs, p.purpose == forFollowUp:
		done, err := c.limits.await(request.Context(), p, cost{c.limits.points: 1})
		if err != nil {
			return nil, err
		}
		defer done()
	}
	return c.api.Do(request, wire)
}
