package harness

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Until polls until something holds.
func Until(ctx context.Context, limit time.Duration, what string, holds func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, limit, true, func(context.Context) (bool, error) {
		return holds(), nil
	})
	if err != nil {
		return fmt.Errorf("waiting until %s: %w", what, err)
	}
	return nil
}

// Online counts the runners that are connected to the simulated GitHub.
func (i *Installation) Online() (count int) {
	for _, runner := range i.GitHub.Runners("") {
		if runner.Online {
			count++
		}
	}
	return count
}
