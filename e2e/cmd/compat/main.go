// Command compat checks that today's code keeps the names of every release.
// With -record it writes those down for each release that is new to the list.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/paddock/paddock/e2e/release"
	"github.com/paddock/paddock/e2e/tools"
)

func main() {
	recording := flag.Bool("record", false, "record each listed release that has no folder yet, from its commit")
	flag.Parse()
	log.SetFlags(0)
	releases, err := release.List()
	if err != nil {
		log.Fatal(err)
	}
	run := check
	if *recording {
		run = recordNew
	}
	if err := run(context.Background(), releases); err != nil {
		log.Fatal(err)
	}
}

func check(ctx context.Context, releases []release.Release) (failures error) {
	today, err := release.Survey(ctx, tools.Root())
	if err != nil {
		return err
	}
	for _, r := range releases {
		released, err := release.Read(r.Dir())
		if err != nil {
			return fmt.Errorf("if release %s is new to the list, run make record-release: %w", r, err)
		}
		if breaks := released.Breaks(today); len(breaks) > 0 {
			failures = errors.Join(failures,
				fmt.Errorf("this breaks release %s:\n  %s", r, strings.Join(breaks, "\n  ")))
		} else {
			fmt.Println("Compatible with release", r)
		}
	}
	return failures
}

func recordNew(ctx context.Context, releases []release.Release) error {
	for _, r := range releases {
		if _, err := os.Stat(r.Dir()); err == nil {
			fmt.Println("Release", r, "is already recorded")
		} else if err := record(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func record(ctx context.Context, r release.Release) error {
	source, err := os.MkdirTemp("", "paddock-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := r.Extract(ctx, source); err != nil {
		return err
	}
	surface, err := release.Survey(ctx, source)
	if err != nil {
		return err
	}
	fmt.Println("Writing", r.Dir())
	return surface.Write(r.Dir())
}
