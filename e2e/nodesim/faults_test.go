package nodesim

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestAKilledAgentGetsNoMomentToReport(t *testing.T) {
	for range 10000 {
		node, loseNode := context.WithCancel(t.Context())
		starved, stranded := newPodRun(node, nil, &corev1.Pod{}), newPodRun(node, nil, &corev1.Pod{})
		for _, c := range []struct {
			run  *podRun
			kill func()
		}{{starved, starved.runOutOfMemory}, {stranded, loseNode}} {
			running, alive := c.run.agentLife()
			go c.kill()
			<-running.Done()
			require.Error(t, alive.Err())
		}
	}
}
