//go:build browser

package scenarios

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each view, in both themes and two widths")

// viewerZone is not the machine's, and not a whole number of hours from it.
const viewerZone = "Asia/Kolkata"

// viewer is a user who has started the dashboard, and opened it in a browser.
type viewer struct {
	*team
	tab          context.Context //nolint:containedctx // It is the browser's handle.
	link, origin string
	process      *cluster.Process
	way          *wayToCluster

	mu sync.Mutex
	// mishaps are errors of scripts, dialogs, breaches of the page's policy, and requests to anywhere else.
	mishaps   []string
	refreshes int
}

// wayToCluster lies between the dashboard and the API server. It counts requests, and can be cut.
type wayToCluster struct {
	*httptest.Server
	lists, writes atomic.Int64
	isCut         atomic.Bool
}

var listPath = regexp.MustCompile(`^/(api|apis/[^/]+)/v[^/]+/(namespaces/[^/]+/)?[^/]+$`)

func (tm *team) newWayToCluster() *wayToCluster {
	target, err := url.Parse(tm.Config.Host)
	require.NoError(tm, err)
	proxy, way := httputil.NewSingleHostReverseProxy(target), &wayToCluster{}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(tm.Config))
	require.NoError(tm, err)
	way.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case way.isCut.Load():
			panic(http.ErrAbortHandler)
		case r.Method != http.MethodGet:
			way.writes.Add(1)
		case listPath.MatchString(r.URL.Path) && !r.URL.Query().Has("watch"):
			way.lists.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	tm.Cleanup(way.Close)
	return way
}

// view opens the printed link. When the test ends, it checks what holds for every page.
func (tm *team) view(args ...string) *viewer {
	tm.Helper()
	v := &viewer{team: tm, way: tm.newWayToCluster()}
	v.startDashboard(args...)
	program, flags, err := harness.Chromium()
	require.NoError(tm, err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.WindowSize(1280, 800)}
	for _, name := range flags {
		options = append(options, chromedp.Flag(name, true))
	}
	browser, quit := chromedp.NewExecAllocator(tm.ctx, options...)
	tab, closeTab := chromedp.NewContext(browser, chromedp.WithListener(v.note))
	tm.Cleanup(func() {
		closeTab()
		quit()
		v.mu.Lock()
		defer v.mu.Unlock()
		assert.Empty(tm, v.mishaps)
		assert.Zero(tm, v.way.writes.Load(), "the dashboard only reads")
	})
	v.tab = tab
	_, err = chromedp.Call(tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: viewerZone})
	require.NoError(tm, err)
	v.do(chromedp.Navigate(v.link))
	return v
}

func (v *viewer) startDashboard(args ...string) {
	link, process, err := v.StartDashboard(v.ctx, append(args, "--server="+v.way.URL, "--insecure-skip-tls-verify")...)
	require.NoError(v, err)
	v.Cleanup(process.Kill)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.link, v.process = link, process
	v.origin, _, _ = strings.Cut(link, "/?")
}

func (v *viewer) note(event any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		v.mishaps = append(v.mishaps, toJSON(event.ExceptionDetails))
	case *page.EventJavascriptDialogOpening:
		v.mishaps = append(v.mishaps, "a dialog: "+event.Message)
	case *cdplog.EventEntryAdded:
		if event.Entry.Source != cdplog.EntrySourceNetwork {
			v.mishaps = append(v.mishaps, event.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(event.Request.URL, v.origin+"/") {
			v.mishaps = append(v.mishaps, "a request for "+event.Request.URL)
		} else if strings.Contains(event.Request.URL, "refresh=") {
			v.refreshes++
		}
	}
}

func inBrowser[T any](v *viewer, action chromedp.Action[T]) (T, error) {
	limited, cancel := context.WithTimeout(v.tab, timeout)
	defer cancel()
	return chromedp.Run(limited, action)
}

func (v *viewer) do(steps ...chromedp.Action[chromedp.Void]) {
	v.Helper()
	_, err := inBrowser(v, chromedp.Steps(steps...))
	require.NoError(v, err)
}

// eval gives a script's value as text. It waits for a page that is still loading.
func (v *viewer) eval(script string) (result string) {
	v.Helper()
	v.until(func() (err error) {
		result, err = inBrowser(v, chromedp.Evaluate[string]("String("+script+")"))
		return err
	})
	return result
}

// open goes to an address as to a bookmark, which has no key.
func (v *viewer) open(path string) {
	v.Helper()
	v.eval(fmt.Sprintf("(window.isLeft = true, location.href = %q)", v.origin+path))
	v.untilTrue("the page has loaded", func() bool {
		return v.eval("!window.isLeft && !document.documentElement.hidden && document.readyState") == "complete"
	})
}

// follow clicks the link in the page's content that has that text.
func (v *viewer) follow(text string) {
	v.Helper()
	v.eval(fmt.Sprintf("[...document.querySelectorAll('main a')].find(a => a.innerText === %q).click()", text))
}

// sees waits, without a reload, until an element's visible text matches. Each run of white space counts as one.
func (v *viewer) sees(selector, pattern string) (text string) {
	v.Helper()
	v.until(func() error {
		text = strings.Join(strings.Fields(v.eval(fmt.Sprintf(
			"[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(' ')", selector))), " ")
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("%s: want %s, got %q in:\n%s", selector, pattern, text, v.eval("document.body.innerText"))
		}
		return nil
	})
	return text
}

// afterRefreshes returns once the page has brought itself up to date that many more times.
func (v *viewer) afterRefreshes(count int) {
	v.Helper()
	begun := func() int {
		v.mu.Lock()
		defer v.mu.Unlock()
		return v.refreshes
	}
	before := begun()
	v.untilTrue("the page refreshes itself", func() bool { return begun() > before+count })
}

// look checks that the page fits a narrow window and has two themes, and takes its pictures.
func (v *viewer) look(name string) {
	v.Helper()
	backgrounds := map[string]bool{}
	for _, way := range []struct {
		theme string
		width int64
	}{{"dark", 1280}, {"light", 380}, {"light", 1280}} {
		v.do(chromedp.EmulateViewport(way.width, 600))
		_, err := chromedp.Call(v.tab, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: way.theme}}})
		require.NoError(v, err)
		assert.Equal(v, fmt.Sprint(way.width), v.eval("document.documentElement.scrollWidth"), "%s overflows", name)
		backgrounds[v.eval("getComputedStyle(document.body).backgroundColor")] = true
		if *screenshots != "" {
			picture, err := inBrowser(v, chromedp.FullScreenshot(100))
			require.NoError(v, err)
			require.NoError(v, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, way.theme, way.width)), picture, 0o600))
		}
	}
	assert.Len(v, backgrounds, 2, name)
}
