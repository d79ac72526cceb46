package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/paddock/paddock/e2e/cluster"
)

var dashboardLink = regexp.MustCompile(`http://\S+key=\w+`)

// StartDashboard runs "paddock dashboard" with those arguments until ctx ends, and returns the link that it prints.
func (w *World) StartDashboard(ctx context.Context, args ...string) (link string, _ *cluster.Process, _ error) {
	command := w.Command(ctx, "paddock", append([]string{"dashboard"}, args...)...)
	process, err := cluster.StartProcess(command, w.Path(fmt.Sprint("dashboard-", w.dashboards.Add(1), ".log")))
	if err != nil {
		return "", nil, err
	}
	err = process.WaitUntil(ctx, func() error {
		if link = dashboardLink.FindString(process.Log()); link == "" {
			return errors.New("it has printed no link")
		}
		return nil
	})
	return link, process, err
}

// Chromium finds the browser, and gives the flags with which it has no window, and asks for nothing but its pages.
func Chromium() (program string, flags []string, _ error) {
	flags = []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
		"disable-component-update", "disable-sync", "hide-scrollbars",
	}
	if os.Geteuid() == 0 { // It does not start otherwise.
		flags = append(flags, "no-sandbox")
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program, err := exec.LookPath(name); err == nil {
			return program, flags, nil
		}
	}
	return "", nil, errors.New("this needs chromium, chromium-browser or google-chrome on the PATH")
}
