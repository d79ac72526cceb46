package operator

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/paddock/paddock/internal/base/lease"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/jobs/followup"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/receiver"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/nodes"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/installation/uninstall"
)

// replica is what lasts as long as the process: the ports, the cache, and the jobs' ends that are not yet written.
// All else is among the parts, which are made anew when a term ends, since another leader outdates what they remember.
type replica struct {
	*Options
	outside Outside
	// base serves the ports and fills the cache. Its client and direct wait behind no controller's requests.
	base         ctrl.Manager
	direct       client.Client
	installation runnerpod.Installation
	installedAt  time.Time
	leaving      *uninstall.Switch
	nodes        *nodes.Watch
	journal      *history.Journal
	inbox        *followup.Inbox
	// drained is the busy guard's memory of a drain, which may well outlast a term.
	drained *cache.Expiring
	indexed map[string]bool
	current atomic.Pointer[parts]
}

func (r *replica) setUp(ctx context.Context) error {
	core, err := corev1client.NewForConfigAndClient(r.base.GetConfig(), r.base.GetHTTPClient())
	if err != nil {
		return err
	}
	r.installedAt, r.indexed, r.drained = r.firstStart(ctx), map[string]bool{}, cache.NewExpiring()
	r.leaving = &uninstall.Switch{
		Live: r.direct, Namespace: r.Namespace, Installation: r.installation,
		Changed: func() { r.current.Load().cache.tellOfAll() },
	}
	r.nodes = nodes.NewWatch(core.Nodes(), r.Interruptions,
		func(node string) { r.current.Load().engine.WakeOnNode(ctx, node) })
	r.journal = &history.Journal{
		Store: &history.Store{Live: r.direct}, Events: r.base.GetEventRecorder("paddock"), Installation: r.installation,
		Interval: r.Pool.History(), Namespaces: r.servedNamespaces,
		JobOn: func(ctx context.Context, pool poolkey.Pool, runnerName string) job.Job {
			return r.current.Load().tracker.View.JobOn(ctx, pool, runnerName)
		},
	}
	r.inbox = r.newInbox()
	if err := r.renewParts(ctx); err != nil {
		return errors.Join(errors.New("cannot start; are Paddock's CRDs installed?"), err)
	}
	r.serveAdmission()
	return errors.Join(r.serveReceiver(ctx), r.serveSetMetrics(), r.leaving.Setup(ctx, r.base),
		r.base.Add(r.nodes), r.base.Add(r.journal), r.base.Add(r.inbox), r.base.Add(manager.RunnableFunc(r.lead)))
}

// lead runs the controllers whenever this replica has the lease.
func (r *replica) lead(stop context.Context) error {
	if !r.LeaderElection {
		return r.current.Load().manager.Start(stop)
	}
	//nolint:staticcheck,nolintlint // The election takes only the older recorder. A warm linter misses the finding.
	events := r.base.GetEventRecorderFor("paddock")
	lock, err := lease.NewLock(r.outside.Cluster, client.ObjectKey{Namespace: r.Namespace, Name: r.LeaderElectionID},
		events)
	if err == nil {
		lease.Carry(lock, func() string { return r.current.Load().engine.Meter.Note() })
	}
	for err == nil && stop.Err() == nil {
		p := r.current.Load()
		served := controller.Start(func() error { return p.term.Serve(stop, lock, p.manager.Start) }, func() {})
		if <-p.term.Bound(stop).Done(); stop.Err() != nil {
			return <-served
		}
		ctrl.Log.Info("This replica leads no longer. It goes on serving admission, and stands again")
		err = r.renewParts(stop) // Admission must not wait for the old controllers to wind down.
		if failure := <-served; failure != nil {
			ctrl.Log.Error(failure, "The controllers have failed")
			pause.Sleep(stop, 5*time.Second, nil) // Another replica gets the first chance.
		}
		metrics.ForgetTerm()
	}
	return err
}

func (r *replica) serveAdmission() {
	for path := range r.current.Load().webhooks {
		r.outside.Server.Admit(path, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			r.current.Load().webhooks[path].ServeHTTP(w, request.WithContext(lease.ForAnyReplica(request.Context())))
		}))
	}
}

func (r *replica) serveReceiver(ctx context.Context) error {
	if r.ReceiverAddr == "" {
		return nil
	}
	pulse := &receiver.Pulse{Client: r.base.GetClient(), Namespace: r.Namespace, Mark: r.installation.Mark}
	secret := &receiver.SigningSecret{
		Given: r.ReceiverSecret, Live: r.direct, Interval: r.CredentialRefresh,
		Name: client.ObjectKey{Namespace: r.Namespace, Name: r.ReceiverSecretName},
	}
	secret.Load(ctx) // Before the first delivery, which GitHub would not send again.
	record := func(ctx context.Context, j job.Job) error {
		return r.current.Load().tracker.Record(lease.ForAnyReplica(ctx), j)
	}
	return errors.Join(r.base.Add(secret), r.outside.Server.Receive(receiver.New(secret.Current, record, pulse.Note)))
}

func (r *replica) serveSetMetrics() error {
	if !r.ScaleSets {
		return nil
	}
	return ctrlmetrics.Registry.Register(setMetrics{r})
}

// setMetrics are those of the current parts. It describes none, since each set chooses its own.
type setMetrics struct{ replica *replica }

func (setMetrics) Describe(chan<- *prometheus.Desc) {}

func (m setMetrics) Collect(out chan<- prometheus.Metric) {
	m.replica.current.Load().scaleSets.Metrics.Collect(out)
}

func (r *replica) servedNamespaces(ctx context.Context) (names []string) {
	var list corev1.NamespaceList
	_ = r.base.GetClient().List(ctx, &list) // If this fails, the next hour brings another try.
	for i := range list.Items {
		if r.current.Load().policy.Of(&list.Items[i]).OptedIn {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}
