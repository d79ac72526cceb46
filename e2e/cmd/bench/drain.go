package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/internal/base/pause"
)

// whileDraining tries to evict a busy runner every two seconds for as long as a load lasts, and fails if that works.
func (b *bench) whileDraining(load func() error) error {
	const namespace, repository = "drained", "acme/drained"
	err := errors.Join(b.AddTeam(b.ctx, namespace, repository), b.addSet(namespace, "ci", repository, 1))
	if err != nil {
		return err
	}
	job := b.GitHub.Queue(githubsim.Job{
		Repository: repository, Labels: []string{"self-hosted"}, Duration: githubsim.Held,
	})
	if err := b.until("the job runs", func() bool { return b.GitHub.Job(job).Worked }); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(b.ctx)
	var loadErr error
	loaded := make(chan struct{})
	go func() {
		defer close(loaded)
		defer stop()
		loadErr = load()
	}()
	var tries, passed, refused int
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ci-0"}}
	for ; pause.Sleep(ctx, 2*time.Second, nil); tries++ {
		if err := b.Clientset.PolicyV1().Evictions(namespace).Evict(ctx, eviction); err == nil {
			passed++
		} else if strings.Contains(err.Error(), "is running a job") {
			refused++
		}
	}
	<-loaded
	fmt.Printf("Of %d evictions of a busy runner, %d passed, the guard refused %d, and the others failed\n", tries,
		passed, refused)
	if passed > 0 || b.GitHub.Job(job).Killed {
		return errors.Join(loadErr, errors.New("the job was not protected"))
	}
	return loadErr
}
