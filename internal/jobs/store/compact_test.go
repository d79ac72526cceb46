package store

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/model/job"
)

// The entries are in the stored format, which later versions must go on reading.
func TestCompactionKeepsOnlyWhatCanMatter(t *testing.T) {
	now := time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC)
	entry := func(age time.Duration) string {
		return `{"repo": "acme/app", "labels": ["a"], "heard": "` + now.Add(-age).Format(time.RFC3339) + `"}`
	}
	data := map[string]string{"1.1": entry(0), "1.2": entry(0), "2.1": entry(25 * time.Hour), "3.2": entry(25 * time.Hour), "4.1": "damaged"}
	for i := range maxEndingsPerShard + 1 {
		data[fmt.Sprint(1000+i, ".3")] = entry(time.Duration(i) * time.Second)
	}
	assert.ElementsMatch(t, []string{"1.1", "2.1", "4.1", "1100.3"}, slices.Collect(maps.Keys(obsolete(data, now))))
	assert.Equal(t, job.Job{ID: 1, State: job.Running, Repository: "acme/app", Labels: []string{"a"}, HeardAt: now}, decode(data, shard{})[1])
}
