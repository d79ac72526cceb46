// Package scenarios tests the built operator against a real control plane. Each test has an installation
// and a simulated GitHub of its own. Tests that disturb the whole cluster do not call t.Parallel.
package scenarios

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
)

var world *harness.World

func TestMain(m *testing.M) {
	var err error
	if world, err = harness.Start(context.Background(), cluster.Options{}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	world.Stop()
	os.Exit(code)
}
