package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/reconcile/controller"
)

// fleet starts one set in each of some namespaces, each for a repository of its own.
func (b *bench) fleet(namespaces, replicas int) error {
	return b.fleetOf(namespaces, replicas, b.addSet)
}

func (b *bench) fleetOf(namespaces, replicas int, add func(namespace, name, scope string, replicas int) error) error {
	for i := range namespaces {
		if err := b.AddTeam(b.ctx, fmt.Sprint("team-", i), "acme/*"); err != nil {
			return err
		}
	}
	others := b.Online()
	began, cpu, memory, count := time.Now(), b.cpu(), b.memory("VmRSS"), float64(namespaces*replicas)
	for i := range namespaces {
		if err := add(fmt.Sprint("team-", i), "ci", fmt.Sprint("acme/app-", i), replicas); err != nil {
			return err
		}
	}
	if err := b.untilOnline(others + namespaces*replicas); err != nil {
		return err
	}
	if strings.Contains(b.Log(), "leads no longer") {
		return errors.New("the operator has lost its lease")
	}
	fmt.Printf("%.0f runners in %d namespaces online after %.0f s\n", count, namespaces, time.Since(began).Seconds())
	b.pause(10 * time.Second)
	fmt.Printf("Peak memory %.1f MiB (target: at most 150, and 200 for 10000); "+
		"for each runner %.1f KiB above an empty operator, "+
		"and %.1f ms of CPU\n",
		b.memory("VmHWM"), (b.memory("VmHWM")-memory)*1024/count, (b.cpu()-cpu).Seconds()*1000/count)
	return nil
}

// idle compares a minute of one idle set with a minute of forty, in one organization.
func (b *bench) idle() error {
	if err := b.AddTeam(b.ctx, "team", "acme"); err != nil {
		return err
	}
	for _, size := range [][2]int{{0, 1}, {1, 40}} {
		for i := size[0]; i < size[1]; i++ {
			if err := b.addSet("team", fmt.Sprint("set-", i), "acme", 2); err != nil {
				return err
			}
		}
		if err := b.untilOnline(2 * size[1]); err != nil {
			return err
		}
		b.pause(15 * time.Second)
		began, requests := time.Now(), len(b.GitHub.Requests())
		b.pause(time.Minute)
		operator, _, err := b.writes(began, time.Now())
		if err != nil {
			return err
		}
		fmt.Printf("%2d idle sets, one minute: %d GitHub calls; the operator's writes: %v\n", size[1],
			len(b.GitHub.Requests())-requests, operator)
	}
	return nil
}

// unrelated compares an operator's memory before and after the cluster fills, and
// that of one which starts in the full cluster.
func (b *bench) unrelated() error {
	const pods, secrets, settle = 5000, 1000, 10 * time.Second
	if err := errors.Join(b.AddTeam(b.ctx, "team", "acme"), b.addSet("team", "ci", "acme", 10),
		b.untilOnline(10)); err != nil {
		return err
	}
	b.pause(settle)
	before := b.memory("VmHWM")
	if err := controller.Each(make([]struct{}, pods), func(struct{}) error {
		return b.Client.Create(b.ctx,
			&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", GenerateName: "other-"}, Spec: corev1.PodSpec{
				SchedulingGates: []corev1.PodSchedulingGate{{Name: "never"}},
				Containers:      []corev1.Container{{Name: "app", Image: "app"}},
			}})
	}); err != nil {
		return err
	}
	if err := controller.Each(make([]struct{}, secrets), func(struct{}) error {
		return b.Client.Create(b.ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", GenerateName: "other-"},
			Data:       map[string][]byte{"data": make([]byte, 10<<10)},
		})
	}); err != nil {
		return err
	}
	b.pause(settle)
	after := b.memory("VmHWM")
	b.Replicas[0].Terminate()
	if _, err := b.StartReplica(b.ctx); err != nil {
		return err
	}
	b.pause(settle)
	fmt.Printf("Peak memory %.1f MiB before, %.1f with %d pods and %d Secrets, %.1f after a restart (target: "+
		"at most 5 more)\n", before, after, pods, secrets, b.memory("VmHWM"))
	return nil
}
