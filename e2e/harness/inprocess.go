package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/operator"
)

// inProcess is an operator that runs in this process. It is its own operator.Server, without any port.
type inProcess struct {
	webhooks, receiver *http.ServeMux
	metrics            *scraper
	stop               context.CancelFunc
	ready, exited      chan struct{}
	// isCutOff makes an orderly stop as good as a kill, since nothing that it then does reaches anyone.
	isCutOff atomic.Bool
	// intercept is what Replica.Intercept has set.
	intercept atomic.Pointer[func(*http.Request) error]
}

// Intercept has a replica in memory show each of its requests to before, which may delay or fail it.
func (r *Replica) Intercept(before func(*http.Request) error) { r.inProcess.intercept.Store(&before) }

// serveInMemory stands in for the installation's Services.
func (i *Installation) serveInMemory() {
	service := func(name string, handlerOf func(*inProcess) http.Handler) {
		i.Network.Add(name, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			backend := i.serving.Load()
			if backend != nil {
				handlerOf(backend).ServeHTTP(w, r)
			}
			if backend == nil || backend.isCutOff.Load() || backend.hasExited() {
				panic(http.ErrAbortHandler)
			}
		}))
	}
	service(i.Name+"."+i.Namespace+".svc", func(p *inProcess) http.Handler { return p.webhooks })
	service("receiver."+i.Name+".test", func(p *inProcess) http.Handler { return p.receiver })
	i.Hook.URL, i.Hook.Transport = "http://receiver."+i.Name+".test/", i.Network.Transport()
}

func (i *Installation) startInProcess(ctx context.Context) (*Replica, error) {
	options, flags := &operator.Options{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	// Flags beat variables, so a developer's own GITHUB_TOKEN cannot leak in.
	own := []string{"--github-token=", "--namespace=" + i.Namespace, "--github-webhook-secret-token=" + i.Hook.Secret}
	err := errors.Join(flags.Parse(slices.Concat(own, i.Args)), options.Complete(flags), logTo(i.logPath()))
	if err != nil {
		return nil, err
	}
	p := &inProcess{
		webhooks: http.NewServeMux(), receiver: http.NewServeMux(), metrics: newScraper(),
		ready: make(chan struct{}), exited: make(chan struct{}),
	}
	config := i.memory.Config("system:serviceaccount:" + i.Namespace + ":" + i.Name)
	config.Transport = outbound{p, config.Transport}
	outside := operator.Outside{Cluster: config, GitHub: outbound{p, i.Network.Transport()}, Server: p}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(p.exited)
		err = operator.Operate(ctx, options, outside)
	}()
	select {
	case <-p.exited:
		return nil, fmt.Errorf("the operator has ended: %w\n%s", err, i.Log())
	case <-p.ready:
	}
	r := &Replica{installation: i, inProcess: p}
	i.Replicas = append(i.Replicas, r)
	i.serving.Store(p)
	return r, nil
}

func (r *Replica) stopInProcess() {
	i := r.installation
	i.Replicas = slices.DeleteFunc(i.Replicas, func(other *Replica) bool { return other == r })
	if i.serving.Store(nil); len(i.Replicas) > 0 {
		i.serving.Store(i.Replicas[0].inProcess)
	}
	r.inProcess.stop()
	<-r.inProcess.exited
}

func (*inProcess) Configure(options *ctrl.Options) {
	options.Metrics.BindAddress, options.Controller.SkipNameValidation = "0", new(true)
}

func (p *inProcess) SetUp(manager ctrl.Manager) error { return manager.Add(p) }

// Start is called once the caches are full.
func (p *inProcess) Start(context.Context) error {
	close(p.ready)
	return nil
}

func (*inProcess) NeedLeaderElection() bool { return false }

func (p *inProcess) Admit(path string, handler http.Handler) { p.webhooks.Handle(path, handler) }

func (p *inProcess) Receive(handler http.Handler) error {
	p.receiver.Handle("/", handler)
	return nil
}

func (p *inProcess) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// outbound carries a replica's requests.
type outbound struct {
	from *inProcess
	next http.RoundTripper
}

func (o outbound) RoundTrip(request *http.Request) (*http.Response, error) {
	if before := o.from.intercept.Load(); before != nil {
		if err := (*before)(request); err != nil {
			return nil, err
		}
	}
	if o.from.isCutOff.Load() {
		return nil, errors.New("this replica has been killed")
	}
	return o.next.RoundTrip(request)
}
