// Package jobs receives GitHub's workflow_job events and keeps the set of jobs that they describe.
package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch,roleName=own-namespace

const (
	// LabelValue is the value of v1alpha1.LabelState on the ConfigMaps that hold jobs.
	LabelValue = "jobs-v1"
	// Shards is part of the stored format.
	Shards = 64
	// maxKeysPerShard bounds the store at 64,000 entries. An ending is taken beyond it, since it makes room.
	maxKeysPerShard = 1000
)

// ErrFull is returned when a shard has no room for another job.
var ErrFull = errors.New("the job store is full")

// Tracked is a job, and when it was first heard of in its state.
type Tracked struct {
	github.Job
	HeardAt time.Time `json:"heard"`
}

// Store keeps jobs in ConfigMaps. Each state of a job is a key of its own, and a job's state is the
// highest one present. So writes need no lock between replicas, and their order and number do not matter.
type Store struct {
	Client    client.Client
	Namespace string
	Mark      string

	mu     sync.Mutex
	parsed [Shards]shard
}

type shard struct {
	version string
	jobs    map[int64]Tracked
}

func (s *Store) name(index int) types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: fmt.Sprintf("paddock-jobs-%s-%02d", s.Mark, index)}
}

// entries reads one shard. One that is missing has none.
func (s *Store) entries(ctx context.Context, index int) (map[string]string, error) {
	var stored corev1.ConfigMap
	err := s.Client.Get(ctx, s.name(index), &stored)
	return stored.Data, client.IgnoreNotFound(err)
}

func shardOf(id int64) int { return int(uint64(id) % Shards) }

func keyOf(id int64, state github.JobState) string {
	return strconv.FormatInt(id, 10) + "." + strconv.Itoa(int(state))
}

// Record stores a job's state. Once it has returned, the state survives the loss of this process.
func (s *Store) Record(ctx context.Context, job github.Job) error {
	if job.State == github.JobWaiting {
		return nil
	}
	stored, err := s.entries(ctx, shardOf(job.ID))
	if err != nil {
		return err
	}
	for state := job.State; state <= github.JobEnded; state++ {
		if stored[keyOf(job.ID, state)] != "" {
			return nil
		}
	}
	if len(stored) >= maxKeysPerShard && job.State != github.JobEnded {
		return ErrFull
	}
	value, err := json.Marshal(Tracked{Job: job, HeardAt: time.Now().UTC().Truncate(time.Second)})
	if err != nil {
		return err
	}
	change := map[string]*string{keyOf(job.ID, job.State): new(string(value))}
	for state := github.JobQueued; state < job.State; state++ {
		change[keyOf(job.ID, state)] = nil
	}
	return s.patch(ctx, shardOf(job.ID), change)
}

// Forget removes a job that is not over but should not count, so that a later event can bring it back.
func (s *Store) Forget(ctx context.Context, job github.Job) error {
	return s.patch(ctx, shardOf(job.ID), map[string]*string{keyOf(job.ID, job.State): nil})
}

// patch sets keys, or removes those whose value is nil.
func (s *Store) patch(ctx context.Context, index int, change map[string]*string) error {
	data, err := json.Marshal(struct {
		Data map[string]*string `json:"data"`
	}{change})
	if err != nil {
		return err
	}
	name := s.name(index)
	target := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
	}
	patch := client.RawPatch(types.MergePatchType, data)
	if err := s.Client.Patch(ctx, target, patch); !apierrors.IsNotFound(err) {
		return err
	}
	empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: name.Namespace, Name: name.Name,
		Labels: map[string]string{v1alpha1.LabelInstallation: s.Mark, v1alpha1.LabelState: LabelValue},
	}}
	if err := s.Client.Create(ctx, empty); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return s.Client.Patch(ctx, target, patch)
}

// Jobs returns every job in its highest state. Only the shards that have changed are decoded again.
func (s *Store) Jobs(ctx context.Context) ([]Tracked, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Tracked
	for index := range s.parsed {
		stored := &corev1.ConfigMap{}
		if err := s.Client.Get(ctx, s.name(index), stored,
			client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if s.parsed[index].version != stored.ResourceVersion {
			s.parsed[index] = shard{version: stored.ResourceVersion, jobs: highest(decode(stored.Data))}
		}
		for _, job := range s.parsed[index].jobs {
			all = append(all, job)
		}
	}
	return all, nil
}

// decode reads each entry that it can, by key.
func decode(data map[string]string) map[string]Tracked {
	entries := make(map[string]Tracked, len(data))
	for key, value := range data {
		idText, stateText, _ := strings.Cut(key, ".")
		id, idErr := strconv.ParseInt(idText, 10, 64)
		state, stateErr := strconv.Atoi(stateText)
		var entry Tracked
		if errors.Join(idErr, stateErr, json.Unmarshal([]byte(value), &entry)) == nil {
			entry.ID, entry.State = id, github.JobState(state)
			entries[key] = entry
		}
	}
	return entries
}

func highest(entries map[string]Tracked) map[int64]Tracked {
	jobs := make(map[int64]Tracked, len(entries))
	for _, entry := range entries {
		if entry.State > jobs[entry.ID].State {
			jobs[entry.ID] = entry
		}
	}
	return jobs
}
