// Paddock runs self-hosted GitHub Actions runners on Kubernetes.
package main

import (
	"os"
	_ "time/tzdata" // The image has no zone files, and schedules need them.

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/paddock/paddock/internal/cli"
)

func main() {
	os.Exit(cli.Main(signals.SetupSignalHandler(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}
