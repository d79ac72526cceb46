package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"

	"github.com/paddock/paddock/internal/report/mirror"
	"github.com/paddock/paddock/internal/web"
)

// usualPort is the same each time, so that bookmarks last.
const usualPort = 8417

type dashboardOptions struct {
	*target
	port uint16
	home string
}

func newDashboard() *cobra.Command {
	command := &cobra.Command{
		Use: "dashboard", Short: "Show the pools, their jobs and their cost in a browser", Args: cobra.NoArgs,
		Long: "Dashboard serves live pages on this machine's loopback address until Ctrl-C. It only reads, with your " +
			"own access, and looks in every namespace that you may read. Whoever has the link that it prints can " +
			"read the same.",
	}
	o := dashboardOptions{target: addTarget(command)}
	command.Flags().Uint16Var(&o.port, "port", 0,
		fmt.Sprintf("The port to listen on. By default it is %d, or a free one if that is taken.", usualPort))
	addOperatorNamespace(command, &o.home)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return o.run(command.Context(), command.OutOrStdout())
	}
	return command
}

// run opens no browser, since the key would then be in a command line that all users of the machine can see.
func (o dashboardOptions) run(ctx context.Context, out io.Writer) error {
	server, err := discovery.NewDiscoveryClientForConfig(o.config)
	if err != nil {
		return err
	}
	listener, err := o.listen()
	if err != nil {
		return fmt.Errorf("%w; choose another with --port", err)
	}
	ping := func(ctx context.Context) error { return server.RESTClient().Get().AbsPath("/version").Do(ctx).Error() }
	dashboard := web.New(web.Options{
		Cluster: mirror.New(ctx, o.cluster, ping), Name: o.name, Namespace: o.namespace, Home: o.home,
	})
	fmt.Fprintf(out, "Open %s\nThe link is yours alone, and works until Ctrl-C.\n",
		dashboard.Link(listener.Addr().String()))
	pages := &http.Server{Handler: dashboard, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = pages.Close() })
	if err := pages.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (o dashboardOptions) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", cmp.Or(o.port, usualPort)))
	if err != nil && o.port == 0 {
		return net.Listen("tcp", "127.0.0.1:0")
	}
	return listener, err
}
