// Package store keeps the jobs of which GitHub's events have told, in ConfigMaps that every replica may write.
package store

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

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/job"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch,roleName=own-namespace

const (
	// Kind is that of the ConfigMaps that hold jobs.
	Kind state.Kind = "jobs-v1"
	// Shards is part of the stored format.
	Shards = 64
	// The shards of unmatched jobs are numbered on from the others.
	unmatchedShards = 16
	allShards       = Shards + unmatchedShards
	// maxKeysPerShard bounds the store at 64,000 entries. An ending is taken beyond it, since it makes room.
	maxKeysPerShard = 1000
)

// errFull is returned when a shard has no room for another job.
var errFull = errors.New("the job store is full")

// Store keeps jobs in ConfigMaps. Each state of a job is a key of its own, and a job's state is the
// highest one present. So writes need no lock between replicas, and their order and number do not matter.
type Store struct {
	Client    client.Client
	Namespace string
	Mark      string

	decoded decoded
	writer  writer
	passed  passed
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

func keyOf(id int64, state job.State) string {
	return strconv.FormatInt(id, 10) + "." + strconv.Itoa(int(state))
}

func parseKey(key string) (_ int64, _ job.State, ok bool) {
	idText, stateText, _ := strings.Cut(key, ".")
	id, idErr := strconv.ParseInt(idText, 10, 64)
	state, stateErr := strconv.Atoi(stateText)
	return id, job.State(state), idErr == nil && stateErr == nil
}

// stateOf is the highest state that is stored of a job, or JobWaiting if none is.
func (e entries) stateOf(id int64) job.State {
	state := job.Ended
	for state > job.Waiting && e[keyOf(id, state)] == "" {
		state--
	}
	return state
}

func encode(j job.Job) string {
	// Escaped, a name made of < would be six times as long, and a full shard of them too large for a ConfigMap.
	var value strings.Builder
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false)
	j.HeardAt = time.Now().UTC().Truncate(time.Second)
	_ = encoder.Encode(j) // Plain data always encodes.
	return strings.TrimSpace(value.String())
}

// Record stores a job's state. Once it has returned, the state survives the loss of this process.
func (s *Store) Record(ctx context.Context, j job.Job) error {
	ordinary, unmatched, err := s.readBoth(ctx, j.ID)
	if err != nil || j.State <= ordinary.stateOf(j.ID) {
		return err
	}
	value := encode(j)
	if earlier := unmatched.stateOf(j.ID); earlier > j.State {
		j.State, value = earlier, unmatched[keyOf(j.ID, earlier)]
	}
	c := advance(j.ID, j.State, value)
	if len(ordinary) >= maxKeysPerShard && j.State != job.Ended && ordinary.stateOf(j.ID) == job.Waiting {
		room := s.giveWay(ctx, j)
		if room == nil {
			return errFull
		}
		maps.Copy(c, room)
	}
	return s.write(ctx, shardOf(j.ID), c)
}

// Forget removes a job that is not over but should not count, so that a later event can bring it back.
func (s *Store) Forget(ctx context.Context, j job.Job) error {
	_, unmatched, err := s.readBoth(ctx, j.ID)
	if unmatched.stateOf(j.ID) != job.Waiting {
		err = errors.Join(err, s.write(ctx, unmatchedShardOf(j.ID), removal(j.ID, j.State)))
	}
	return errors.Join(err, s.write(ctx, shardOf(j.ID), removal(j.ID, j.State)))
}

// giveWay makes room in a full shard, so that one repository's backlog keeps no other's jobs out. It returns the
// removal of the newest queued job of the repository that has the most, or nil if the job's own has about as many.
// Nothing is lost for good, since a known repository is searched for the jobs that are not stored.
func (s *Store) giveWay(ctx context.Context, j job.Job) change {
	s.decoded.mu.Lock()
	defer s.decoded.mu.Unlock()
	if s.refresh(ctx) != nil {
		return nil
	}
	queued, newest, largest := map[string]int{}, map[string]int64{}, j.Repository
	for id, stored := range s.decoded.shards[shardOf(j.ID)].jobs {
		if name := stored.Repository; stored.State == job.Queued {
			if queued[name], newest[name] = queued[name]+1, max(newest[name], id); queued[name] > queued[largest] {
				largest = name
			}
		}
	}
	if queued[largest] <= queued[j.Repository]+1 {
		return nil
	}
	return removal(newest[largest], job.Queued)
}
