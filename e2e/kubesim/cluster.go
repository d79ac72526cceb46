// Package kubesim is a control plane in memory. It opens no socket and starts no process, so it can run on the fake
// clock of testing/synctest, with the real operator and its real clients on top.
//
// It has an API server with watches, finalizers, RBAC, admission webhooks and a quota on the number of pods, a
// StatefulSet controller, a scheduler and a garbage collector. It validates no object, and knows nothing of volumes,
// Jobs, disruption budgets, lost nodes or the deletion of a namespace. Tests of those need the real control plane.
package kubesim

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Admin is the user who may do anything.
const Admin = "admin"

// Cluster is one control plane.
type Cluster struct {
	// Services carries the calls of admission webhooks, to hosts such as NAME.NAMESPACE.svc.
	Services http.RoundTripper
	// Kubelet answers for the logs of all pods.
	Kubelet http.Handler

	resources []*resource

	mu      sync.Mutex
	tables  map[*resource]*table
	version int
	// changed wakes the controllers.
	changed chan struct{}
	// creating makes the check of a quota and the creation one step.
	creating sync.Mutex
	// applied holds the JSON of each application.
	applied sync.Map
}

// Start runs the controllers until ctx ends. The files hold the CRDs to serve.
func Start(ctx context.Context, crdFiles ...string) (*Cluster, error) {
	resources, err := resourcesWith(crdFiles)
	if err != nil {
		return nil, err
	}
	c := &Cluster{resources: resources, tables: map[*resource]*table{}, changed: make(chan struct{}, 1)}
	for _, r := range resources {
		c.tables[r] = newTable()
	}
	go c.control(ctx)
	return c, nil
}

// Config reaches the cluster as that user.
func (c *Cluster) Config(user string) *rest.Config {
	return &rest.Config{
		Host: "http://kubernetes.test", BearerToken: user, Transport: c, QPS: -1, WarningHandler: rest.NoWarnings{},
	}
}

// control runs every controller after each change, and again after a second if one was refused.
func (c *Cluster) control(ctx context.Context) {
	// Without a delay, the controllers would always beat the operator to a change.
	const lag = 10 * time.Millisecond
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		case <-retry:
		}
		time.Sleep(lag)
		retry = nil
		if errors.Join(c.syncStatefulSets(ctx), c.schedule(ctx), c.collect(ctx), c.countQuotas(ctx)) != nil {
			retry = time.After(time.Second)
		}
	}
}

// controller is the identity of one of Kubernetes' own.
func controller(name string) string { return "system:serviceaccount:kube-system:" + name }
