package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

const realNodePart = "real-node"

// realNode leaves the work to the package that has the real kubelet, and the sandbox for it.
func realNode(ctx context.Context) error {
	fmt.Printf("\n== %s\n", realNodePart)
	command := exec.CommandContext(ctx, "go", "test", "-tags=realnode", "-v", "-timeout=30m", "-run=^$",
		"-bench=^BenchmarkStart$", "-benchtime=1x", "./realnode")
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}
