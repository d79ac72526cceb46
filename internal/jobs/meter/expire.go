package meter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// expireUntilDone lets a new leader catch up first, but not for so long that leaders could keep changing before it.
func (m *Meter) expireUntilDone(ctx context.Context) {
	for wait := time.Minute; pause.Sleep(ctx, wait, nil); {
		wait = 24 * time.Hour
		if err := m.expire(ctx, usage.DayOf(time.Now())); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Old usage could not be removed; trying again in an hour")
			wait = time.Hour
		}
	}
}

// expire removes the tables that are too old, and the pages that have no others.
func (m *Meter) expire(ctx context.Context, today usage.Day) error {
	err := m.expireIn(ctx, m.Namespace, usage.KindClosed, today)
	for _, namespace := range m.Namespaces(ctx) {
		err = errors.Join(err, m.expireIn(ctx, namespace, usage.KindCopy, today))
	}
	return err
}

func (m *Meter) expireIn(ctx context.Context, namespace string, kind state.Kind, today usage.Day) (failures error) {
	ours := usage.OpenPage(namespace, m.Installation.Mark).Name
	err := usage.EachPage(ctx, m.Live, namespace, kind, func(page *corev1.ConfigMap) {
		switch {
		case !strings.HasPrefix(page.Name, ours) || !dropExpired(page, today):
		case len(page.BinaryData) == 0:
			failures = errors.Join(failures, client.IgnoreNotFound(m.Live.Delete(ctx, page)))
		default:
			failures = errors.Join(failures, state.Save(ctx, m.Live, page))
		}
	})
	return errors.Join(err, failures)
}

// dropExpired takes a week's tables out together, which saves writes. It reports whether it has changed the page.
func dropExpired(page *corev1.ConfigMap, today usage.Day) (hasChanged bool) {
	for _, detail := range usage.Details() {
		if days := usage.DaysIn(page, detail); len(days) > 0 && slices.Max(days) < today-detail.KeptFor() {
			for _, day := range days {
				delete(page.BinaryData, usage.TableKey(day, detail))
			}
			hasChanged = true
		}
	}
	return hasChanged
}
