// Package namespaces reads a namespace's standing from the cluster, and keeps the order in which they got their scopes.
package namespaces

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/model/policy"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch,roleName=cluster

// Reader applies an installation's settings to the namespaces of a cluster.
type Reader struct {
	policy.Settings
	ledger *Ledger
}

// AmongTeams is a Reader that also finds out whether a namespace has come into a scope that another had first.
func (r Reader) AmongTeams(ledger *Ledger) Reader {
	r.ledger, ledger.settings, ledger.turn = ledger, r.Settings, semaphore.NewWeighted(1)
	ledger.settings.IsUninstalling = nil // That can be undone, and then the order must be as it was.
	return r
}

// Read looks a namespace up. One that the reader does not hold has not opted in.
func (r Reader) Read(ctx context.Context, from client.Reader, name string) (standing policy.Namespace, err error) {
	namespace := &corev1.Namespace{}
	if err := from.Get(ctx, client.ObjectKey{Name: name}, namespace); client.IgnoreNotFound(err) != nil {
		return standing, fmt.Errorf("read namespace %s: %w", name, err)
	}
	namespace.Name = name
	if standing = r.Of(namespace); r.ledger != nil && standing.OptedIn {
		standing.Sharing, err = r.ledger.sharingOf(ctx, namespace.UID, standing)
	}
	return standing, err
}
