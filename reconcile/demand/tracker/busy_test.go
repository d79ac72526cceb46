package tracker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestBusyMetric(t *testing.T) {
	for _, c := range []struct {
		metric               v1alpha1.MetricSpec
		replicas, busy, want int32
	}{
		{v1alpha1.MetricSpec{}, 10, 8, 13}, {v1alpha1.MetricSpec{}, 10, 3, 10}, {v1alpha1.MetricSpec{}, 10, 2, 7},
		{v1alpha1.MetricSpec{}, 1, 1, 2}, {v1alpha1.MetricSpec{}, 1, 0, 0}, {v1alpha1.MetricSpec{}, 0, 0, 0},
		{v1alpha1.MetricSpec{ScaleUpFactor: "1.1"}, 50, 50, 55}, {v1alpha1.MetricSpec{}, 90, 0, 63},
		{v1alpha1.MetricSpec{ScaleUpAdjustment: 2, ScaleUpThreshold: "0.5"}, 4, 2, 6}, {v1alpha1.MetricSpec{ScaleDownAdjustment: 5}, 4, 0, 0},
		{v1alpha1.MetricSpec{ScaleUpFactor: "10000", ScaleUpThreshold: "0"}, 1 << 30, 0, v1alpha1.MaxReplicas},
	} {
		assert.Equal(t, c.want, ApplyBusyRule(c.metric.BusyRule(), c.replicas, c.busy), c)
	}
}
