package inventory

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/pods/kinds"
)

// Each visits the objects of a list's kind a page at a time, from an API server. A cache cannot give pages.
// An object that is kept holds its whole page in memory, unless it is copied.
func Each[O client.Object](
	ctx context.Context, live client.Reader, empty client.ObjectList, visit func(O), options ...client.ListOption,
) error {
	size := client.Limit(500)
	if _, isLarge := empty.(*corev1.ConfigMapList); isLarge { // Paddock's have up to a megabyte.
		size = 25
	}
	for next := client.Continue(""); ; {
		page, _ := empty.DeepCopyObject().(client.ObjectList)
		if err := visitList(ctx, live, page, visit, append(slices.Clip(options), size, next)...); err != nil {
			return err
		}
		if next = client.Continue(page.GetContinue()); next == "" {
			return nil
		}
	}
}

func visitList[O client.Object](
	ctx context.Context, from client.Reader, list client.ObjectList, visit func(O), options ...client.ListOption,
) error {
	if err := from.List(ctx, list, options...); err != nil {
		return err
	}
	for _, item := range kinds.Items(list) {
		object, _ := item.(O)
		visit(object)
	}
	return nil
}

// each reads in pages if the reader can.
func each[O client.Object](
	ctx context.Context, r Reader, empty client.ObjectList, visit func(O), options ...client.ListOption,
) error {
	if r.IsLive {
		return Each(ctx, r.Cluster, empty, visit, options...)
	}
	return visitList(ctx, r.Cluster, empty, visit, options...)
}
