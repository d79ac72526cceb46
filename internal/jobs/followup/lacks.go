package followup

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// lackLife is how long what GitHub has said of a credential's permissions is believed.
const lackLife = 5 * time.Minute

// lack is what is known of a pool's credential.
type lack struct {
	access Access
	// granted is nil until GitHub has answered.
	granted *github.Permissions
	staleAt time.Time
}

// Lack says what keeps a pool from getting what it asks for, or is empty. A bare pod stands for its pool.
// It answers from memory, asks GitHub in the background, and then calls wake. Until then, isKnown is false.
func (f *Follower) Lack(
	ctx context.Context, standing policy.Namespace, key poolkey.Pool, pod *corev1.Pod, wake func(),
) (text string, isKnown bool) {
	pool, err := f.Pools.find(ctx, key, pod)
	if pool == nil || pool.Config == nil {
		return "", err == nil
	}
	asks, malformed := pool.FollowUp()
	if len(malformed) > 0 {
		return malformed.ToAggregate().Error(), true
	}
	if !asks.IsSet() || !allows(standing, accessOf(pool.Config)) {
		return "", true
	}
	granted := f.granted(ctx, standing, key, accessOf(pool.Config), wake)
	if granted == nil {
		return "", false
	}
	return describeLack(asks, *granted), true
}

func (f *Follower) granted(
	ctx context.Context, standing policy.Namespace, key poolkey.Pool, access Access, wake func(),
) *github.Permissions {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lacks == nil {
		f.lacks = map[poolkey.Pool]*lack{}
	}
	known := f.lacks[key]
	if known == nil || known.access != access && !key.IsLoose() {
		known = &lack{access: access}
		f.lacks[key] = known
	}
	if time.Now().After(known.staleAt) {
		known.staleAt = time.Now().Add(lackLife)
		go func() {
			if granted, err := f.askPermissions(ctx, standing, key, access); err == nil { // Else the pool says why not.
				f.mu.Lock()
				known.granted = &granted
				f.mu.Unlock()
				wake()
			}
		}()
	}
	return known.granted
}

func (f *Follower) askPermissions(
	ctx context.Context, standing policy.Namespace, key poolkey.Pool, access Access,
) (github.Permissions, error) {
	client, err := f.connect(ctx, standing, access)
	if err != nil {
		return github.Permissions{}, err
	}
	granted, err := client.In(v1alpha1.ParseScope(access.Scope)).Permissions(ctx)
	if !granted.IsApp && f.wasLastForbidden(ctx, key) { // A fine-grained token shows its permissions in no other way.
		granted.WritesActions, granted.ReadsChecks = false, false
	}
	return granted, err
}

// wasLastForbidden reports whether GitHub's last word on a re-run for the pool was that the credential may not.
func (f *Follower) wasLastForbidden(ctx context.Context, key poolkey.Pool) bool {
	stored := &corev1.ConfigMap{}
	_ = f.Pools.Reader.Get(ctx, f.Store.nameOf(key.Namespace), stored) // Most namespaces have no book.
	book, _ := Books.Read(stored)
	for _, c := range slices.Backward(book.Cases) {
		if outcome := c.Kill.Outcome; c.Pool == key && (outcome == history.Forbidden || outcome == history.Restarted) {
			return outcome == history.Forbidden
		}
	}
	return false
}

func (f *Follower) forgetLacks() {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.lacks, func(_ poolkey.Pool, known *lack) bool { return time.Since(known.staleAt) > time.Hour })
}

func describeLack(asks v1alpha1.FollowUp, granted github.Permissions) string {
	var lacks []string
	switch {
	case asks.RerunKilledJobs == 0:
	case !granted.IsApp && !granted.WritesActions:
		lacks = append(lacks, "rerunKilledJobs needs a token with the scope repo, or the permission Actions: write "+
			"and, if a job of the run was cancelled, Checks: read")
	case !granted.WritesActions:
		lacks = append(lacks, "rerunKilledJobs needs the App's permission Actions: write")
	case !granted.ReadsChecks:
		lacks = append(lacks, "rerunKilledJobs needs the App's permission Checks: read, to tell who cancelled a job")
	}
	switch {
	case !asks.ReportToGitHub:
	case !granted.IsApp:
		lacks = append(lacks, "reportToGitHub needs a GitHub App with the permission Checks: write, and has a token")
	case !granted.WritesChecks:
		lacks = append(lacks, "reportToGitHub needs the App's permission Checks: write")
	case !granted.ReadsActions:
		lacks = append(lacks, "reportToGitHub needs the App's permission Actions: read, to find the job")
	}
	return strings.Join(lacks, "; ")
}
