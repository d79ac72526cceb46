// Command bench measures Paddock on the local cluster, with its default settings and
// the controller manager at its default rate limits. Name parts to run only those.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
)

var pprofAddress = flag.String("pprof", "", "loopback address on which the operator serves Go's profiler")

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Args())
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, names []string) error {
	parts := []struct {
		name string
		run  func(*bench) error
	}{
		{"jobs", (*bench).jobs},
		{"jit", (*bench).jit},
		{"scale-set", (*bench).scaleSet},
		{"runner-set", (*bench).runnerSet},
		{"first-step", (*bench).firstStep},
		{"idle-sets", (*bench).idleSets},
		{"idle-sizes", (*bench).idleSizes},
		{"admission", (*bench).admission},
		{"autoscale", (*bench).autoscale},
		{"burst", (*bench).burst},
		{"neighbors", (*bench).neighbors},
		{"failover", (*bench).failover},
		{"idle", (*bench).idle},
		{"unrelated", (*bench).unrelated},
		{"cache-code", (*bench).cacheCode},
		{"fleet-200", func(b *bench) error { return b.fleet(4, 50) }},
		{"fleet-2000", func(b *bench) error { return b.fleet(40, 50) }},
		{"set-2000", func(b *bench) error { return b.fleet(1, 2000) }},
		{"dashboard", (*bench).dashboard},
		{"scale-sets-10000", func(b *bench) error {
			err := b.whileDraining(func() error { return b.fleetOf(100, 100, b.addSpareSet) })
			return errors.Join(err, b.commands(100))
		}},
	}
	fmt.Printf("%d cores, %s/%s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	ran := 0
	if slices.Contains(names, realNodePart) {
		ran++
		if err := realNode(ctx); err != nil {
			return fmt.Errorf("%s: %w", realNodePart, err)
		}
	} else if len(names) == 0 {
		fmt.Printf("The part %s needs root and a disposable machine, so it runs only when named.\n", realNodePart)
	}
	for _, part := range parts {
		if len(names) > 0 && !slices.Contains(names, part.name) {
			continue
		}
		ran++
		fmt.Printf("\n== %s\n", part.name)
		if err := withBench(ctx, part.run); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	if len(names) == 0 || slices.Contains(names, cachePart) {
		ran++
		fmt.Printf("\n== %s\n", cachePart)
		if err := benchCache(ctx); err != nil {
			return fmt.Errorf("%s: %w", cachePart, err)
		}
	}
	if ran < len(names) {
		return fmt.Errorf("not all of %v are parts; docs/performance.md lists them", names)
	}
	return nil
}
