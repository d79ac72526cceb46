package main

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
)

// jit runs fewer jobs than the part for tokens, since GitHub's rate for configs sets the pace.
func (b *bench) jit() error {
	const runners, jobs = 20, 120
	if err := b.AddTeam(b.ctx, "team", "acme/*"); err != nil {
		return err
	}
	result, err := b.measure("acme/app", runners, jobs, func() error {
		set := newSet("team", "ci", "acme/app", runners)
		set.Spec.Registration = v1alpha1.RegistrationJIT
		return b.Client.Create(b.ctx, set)
	})
	if err != nil {
		return err
	}
	polls, status := 0, 0
	for _, request := range result.requests {
		if request.Method == http.MethodGet && !strings.Contains(request.Path, "name=") {
			polls++
		}
	}
	for kind, count := range result.operator {
		if strings.HasSuffix(kind, "/status") || kind == "update configmaps" || kind == "update leases" {
			status += count
		}
	}
	row := func(name string, count float64, target string) {
		fmt.Printf("%-52s %6.2f   %s\n", name, count/jobs, target)
	}
	row("GitHub calls a job, beyond polls", float64(len(result.requests)-polls), "1")
	row("GitHub calls a job, in all", float64(len(result.requests)), "")
	row("Operator's writes a job, beyond status and the lease", total(result.operator)-float64(status), "4")
	row("Operator's writes a job, in all", total(result.operator), "")
	row("All writes a job", total(result.all), "")
	fmt.Printf("%-52s %6.2f   under 3\n", "Jobs a second", result.perSecond)
	fmt.Printf("%-52s %6.1f\n", "Peak memory, MiB", b.memory("VmHWM"))
	fmt.Println("The operator's writes:", result.operator)
	return nil
}
