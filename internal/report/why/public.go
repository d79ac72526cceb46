package why

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// Public answers for one namespace's queued jobs, in words that anyone may read. It leaves out whatever Kubernetes,
// a pod or the operator has put into a message, which may name a node or another team.
type Public struct {
	pools []*candidate
	now   time.Time
}

// obstacles are the parts of the scheduler's message that name nothing in the cluster.
var obstacles = regexp.MustCompile(`Insufficient (cpu|memory|ephemeral-storage|[\w.-]+/gpu)|Too many pods|` +
	`untolerated taint|node affinity/selector|(?i:volume)`)

// ReadPublic reads a namespace.
func ReadPublic(ctx context.Context, cluster client.Reader, namespace string, now time.Time) (Public, error) {
	read, err := readIn(ctx, withoutRunners(cluster), namespace, nil)
	if err != nil {
		return Public{}, err
	}
	return read.public(now), nil
}

func (c *Cluster) public(now time.Time) Public {
	const withheld = "its status has the details"
	pools := c.candidates(now)
	for _, pool := range pools {
		pool.found.Message, pool.found.Warning, pool.scaler.Message = withheld, "", withheld
		if pool.unplaced != "" {
			found := slices.Compact(slices.Sorted(slices.Values(obstacles.FindAllString(pool.unplaced, -1))))
			pool.unplaced = strings.TrimSuffix("pod waits for a node: "+strings.Join(found, ", "), ": ")
		}
	}
	return Public{pools, now}
}

// Explain answers for a job that has that many ahead of it in its pool's queue.
func (p Public) Explain(pool poolkey.Pool, entry history.Entry, ahead int) Answer {
	return explainEntry(pool, entry, ahead, p.pools, p.now)
}
