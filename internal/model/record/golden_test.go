package record_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
)

// namedRecord is a pod, and the name of its pool's record.
type namedRecord struct {
	Pod    metav1.ObjectMeta `json:"pod"`
	Record string            `json:"record"`
}

func TestRecordNamesAreThoseOfTheRelease(t *testing.T) {
	for _, named := range golden.Read[namedRecord](t, "record-names.v1.yaml") {
		identity := poolkey.GroupOf(&corev1.Pod{ObjectMeta: named.Pod})
		assert.Equal(t, named.Record, record.Name(identity), identity)
	}
}

// releasedRecords are what the release was given to store, in the order of its file. Together they use every field.
func releasedRecords() []record.Record {
	since := time.Date(2026, time.March, 4, 5, 6, 7, 890, time.UTC)
	const message = `exited with code 3; last words: "<no> settings"`
	return []record.Record{
		{},
		{
			Backoff: record.Backoff{
				Hash: "2de124bc5d", Failures: 5, Retries: 2, Since: since, LastFailure: since.Add(time.Minute),
				Reason: v1alpha1.ReasonCrashLoop, Message: message,
			},
			State: condition.State{Reason: v1alpha1.ReasonCrashLoop, Message: message},
		},
		{
			Backoff: record.Backoff{Hash: "2de124bc5d"},
			State:   condition.State{Reason: v1alpha1.ReasonRunnersOnline},
			Runners: map[types.UID]record.RunnerState{
				"a": record.StateParked, "b": record.StateBackingOff, "c": record.StateStarting,
				"d": record.StateIdle, "e": record.StateBusy, "f": record.StateDraining,
			},
			Jobs: map[types.UID]string{"e": "https://github.example.com/acme/app/actions/runs/1/job/2"},
		},
	}
}

// If this fails, an upgrade would forget a back-off, or "paddock status" would misread an older operator.
func TestRecordsAreThoseOfTheRelease(t *testing.T) {
	stored, records := golden.Read[corev1.ConfigMap](t, "records.v1.yaml"), releasedRecords()
	require.Len(t, stored, len(records))
	for i, want := range records {
		assert.Equal(t, want, record.Read(&stored[i]))
		assert.True(t, record.Format.Is(&stored[i]))
		written, err := json.Marshal(want)
		require.NoError(t, err)
		assert.JSONEq(t, stored[i].Data["record.v1.json"], string(written))
	}
}
