package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// dashboard has 160 pools with 10,080 runners and full histories. The first page counts from the command's start.
func (b *bench) dashboard() error {
	const teams, runners = 160, 63
	if err := b.fleetOf(teams, runners, b.addSpareSet); err != nil {
		return err
	}
	last, err := b.fillHistories(teams)
	if err != nil {
		return err
	}
	for range 3 {
		if err := b.openPages("/?", "/?refresh&", "/pools/team-0/autoscalingrunnerset/ci?",
			"/job?link="+url.QueryEscape(last.URL)+"&", "/usage?"); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) openPages(paths ...string) error {
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	began := time.Now()
	link, process, err := b.StartDashboard(ctx)
	if err != nil {
		return err
	}
	for _, path := range paths {
		response, err := http.Get(strings.Replace(link, "/?", path, 1))
		if err != nil {
			return err
		}
		page, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s, %w\n%s", path, response.Status, err, page)
		}
		fmt.Printf("%.2f s and %3d KiB: %.40s\n", time.Since(began).Seconds(), len(page)>>10, path)
		began = time.Now()
	}
	fmt.Printf("Its peak memory: %.0f MiB (target for the first page: 2 s)\n", memoryOf(process.PID(), "VmHWM"))
	return nil
}
