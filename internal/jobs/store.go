// Package jobs receives GitHub's workflow_job events and keeps the set of jobs that they describe.
package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/github"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch,roleName=own-namespace

const (
	// LabelValue is the value of v1alpha1.LabelState on the ConfigMaps that hold jobs.
	LabelValue = "jobs-v1"
	// Shards is part of the stored format.
	Shards = 64
	// The shards of unmatched jobs are numbered on from the others.
	unmatchedShards = 16
	allShards       = Shards + unmatchedShards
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

	view   view
	writer writer
	passed passed
}

func (s *Store) name(index int) types.NamespacedName {
	name := fmt.Sprintf("paddock-jobs-%s-%02d", s.Mark, index)
	if index >= Shards {
		name = fmt.Sprintf("paddock-unmatched-%s-%02d", s.Mark, index-Shards)
	}
	return types.NamespacedName{Namespace: s.Namespace, Name: name}
}

// entries is the data of a shard.
type entries map[string]string

// read returns the cache's own copy of a shard, which must not be changed. One that is missing is empty.
func (s *Store) read(ctx context.Context, index int) (_ entries, version string, _ error) {
	var stored corev1.ConfigMap
	err := s.Client.Get(ctx, s.name(index), &stored, client.UnsafeDisableDeepCopy)
	return stored.Data, stored.ResourceVersion, client.IgnoreNotFound(err)
}

// readBoth reads the two shards that a job may be in.
func (s *Store) readBoth(ctx context.Context, id int64) (ordinary, unmatched entries, _ error) {
	ordinary, _, ordinaryErr := s.read(ctx, shardOf(id))
	unmatched, _, unmatchedErr := s.read(ctx, unmatchedShardOf(id))
	return ordinary, unmatched, errors.Join(ordinaryErr, unmatchedErr)
}

func shardOf(id int64) int { return int(uint64(id) % Shards) }

func unmatchedShardOf(id int64) int { return Shards + int(uint64(id)%unmatchedShards) }

func keyOf(id int64, state github.JobState) string {
	return strconv.FormatInt(id, 10) + "." + strconv.Itoa(int(state))
}

func parseKey(key string) (_ int64, _ github.JobState, ok bool) {
	idText, stateText, _ := strings.Cut(key, ".")
	id, idErr := strconv.ParseInt(idText, 10, 64)
	state, stateErr := strconv.Atoi(stateText)
	return id, github.JobState(state), idErr == nil && stateErr == nil
}

// stateOf is the highest state that is stored of a job, or JobWaiting if none is.
func (e entries) stateOf(id int64) github.JobState {
	state := github.JobEnded
	for state > github.JobWaiting && e[keyOf(id, state)] == "" {
		state--
	}
	return state
}

func encode(job github.Job) (string, error) {
	// Escaped, a name made of < would be six times as long, and a full shard of them too large for a ConfigMap.
	var value strings.Builder
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(Tracked{Job: job, HeardAt: time.Now().UTC().Truncate(time.Second)})
	return strings.TrimSpace(value.String()), err
}

// Record stores a job's state. Once it has returned, the state survives the loss of this process.
func (s *Store) Record(ctx context.Context, job github.Job) error {
	ordinary, unmatched, err := s.readBoth(ctx, job.ID)
	if err != nil || job.State <= ordinary.stateOf(job.ID) {
		return err
	}
	value, err := encode(job)
	if err != nil {
		return err
	}
	state, earlier := job.State, unmatched.stateOf(job.ID)
	if earlier > state {
		state, value = earlier, unmatched[keyOf(job.ID, earlier)]
	}
	c := advance(job.ID, state, value)
	if len(ordinary) >= maxKeysPerShard && state != github.JobEnded && ordinary.stateOf(job.ID) == github.JobWaiting {
		room := s.giveWay(ctx, job)
		if room == nil {
			return ErrFull
		}
		maps.Copy(c, room)
	}
	return s.write(ctx, shardOf(job.ID), c)
}

// Forget removes a job that is not over but should not count, so that a later event can bring it back.
func (s *Store) Forget(ctx context.Context, job github.Job) error {
	_, unmatched, err := s.readBoth(ctx, job.ID)
	if unmatched.stateOf(job.ID) != github.JobWaiting {
		err = errors.Join(err, s.write(ctx, unmatchedShardOf(job.ID), removal(job.ID, job.State)))
	}
	return errors.Join(err, s.write(ctx, shardOf(job.ID), removal(job.ID, job.State)))
}
