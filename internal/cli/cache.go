package cli

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/certs"
	"github.com/paddock/paddock/internal/cache"
	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/token"
)

func newCacheServer() *cobra.Command {
	command := &cobra.Command{
		Use: "cache-server", Short: "Serve GitHub's cache protocols to the jobs in a cluster", Args: cobra.NoArgs,
	}
	var o cache.Options
	space := resource.QuantityValue{Quantity: resource.MustParse("100Gi")}
	quota := resource.QuantityValue{Quantity: resource.MustParse("10Gi")}
	f := command.Flags()
	f.StringVar(&o.Addr, "addr", "127.0.0.1:8080", "Where to serve jobs.")
	f.StringVar(&o.Storage, "storage", "", "Where to keep entries: file://DIR, or s3://BUCKET with an optional path.")
	f.StringSliceVar(&o.Issuers, "issuer", []string{token.GitHub},
		"Whose job tokens to accept. An Enterprise Server's issuer is https://HOST/_services/token.")
	f.Var(&space, "size", "All the room that the cache may take. Entries get four fifths of it, and uploads the rest.")
	f.Var(&quota, "repository-quota", "The room for one repository's entries.")
	certDir := f.String("cert-dir", "", "The folder with tls.crt and tls.key. Without it, tokens travel in clear.")
	f.StringVar(&o.MetricsAddr, "metrics-addr", "", "Where to serve metrics, if at all.")
	f.StringVar(&o.AdminAddr, "admin-addr", "", "Where to serve list and delete, if at all. It must be on loopback.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		log := logr.FromSlogHandler(slog.NewTextHandler(command.ErrOrStderr(), nil))
		o.Quota = entries.Quota{Space: space.Value(), Repository: quota.Value()}
		if *certDir != "" {
			ctrl.SetLogger(log)
			source := &certs.Source{Dir: *certDir, Interval: 10 * time.Second}
			source.Load(command.Context())
			go func() { _ = source.Start(command.Context()) }() // It never fails.
			o.TLS = &tls.Config{GetCertificate: source.GetCertificate, MinVersion: tls.VersionTLS12}
		}
		return cache.Run(command.Context(), o, log)
	}
	command.AddCommand(newCacheList(), newCacheDelete())
	return command
}

// cacheAdmin asks a running server, since a volume has room for only one process.
type cacheAdmin struct {
	command      *cobra.Command
	address, key string
	output       func() output
}

func addCacheAdmin(command *cobra.Command) *cacheAdmin {
	a := &cacheAdmin{command: command, output: addOutput(command)}
	command.Flags().StringVar(&a.address, "admin-addr", "127.0.0.1:8082", "The server's own --admin-addr.")
	command.Flags().StringVar(&a.key, "key", "", "Only the entries whose keys start with this.")
	return a
}

const repositoryHelp = "REPOSITORY is the number that this prints: gh api repos/OWNER/NAME --jq .id"

func newCacheList() *cobra.Command {
	command := &cobra.Command{
		Use: "list [REPOSITORY]", Short: "List the repositories in the cache, or the entries of one",
		Long: "Run this in the server's pod. " + repositoryHelp, Args: cobra.MaximumNArgs(1),
	}
	a := addCacheAdmin(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 {
			return a.showEntries(http.MethodGet, args[0])
		}
		if a.key != "" {
			return errors.New("--key needs a repository")
		}
		repositories, err := askCache[map[string]entries.Usage](a, http.MethodGet, "/repositories")
		if err == nil {
			show(a.output(), repositories, printCachedRepositories)
		}
		return err
	}
	return command
}

func newCacheDelete() *cobra.Command {
	command := &cobra.Command{
		Use: "delete REPOSITORY", Short: "Delete a repository's entries, and list what was deleted",
		Long: "Run this in the server's pod. " + repositoryHelp, Args: cobra.ExactArgs(1),
	}
	a := addCacheAdmin(command)
	command.RunE = func(_ *cobra.Command, args []string) error { return a.showEntries(http.MethodDelete, args[0]) }
	return command
}

func (a *cacheAdmin) showEntries(method, repository string) error {
	id, _, _ := strings.Cut(repository, "@")
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		return errors.New("a job's token names its repository by id alone, so " + repositoryHelp)
	}
	if a.key == "" && a.command.Flags().Changed("key") { // As from a variable that is not set.
		return errors.New("--key is empty; leave it out for all of the repository's entries")
	}
	summaries, err := askCache[[]entries.Summary](a, method,
		"/repositories/"+url.PathEscape(repository)+"?key="+url.QueryEscape(a.key))
	if err == nil {
		showList(a.output(), summaries, printCacheEntries)
	}
	return err
}

func askCache[T any](a *cacheAdmin, method, path string) (answer T, _ error) {
	request, err := http.NewRequestWithContext(a.command.Context(), method, "http://"+a.address+path, nil)
	if err != nil {
		return answer, fmt.Errorf("--admin-addr: %w", err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, fmt.Errorf("%w; run this in the cache server's pod, with kubectl exec", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return answer, fmt.Errorf("the server answered %s: %s", response.Status, message)
	}
	return answer, json.NewDecoder(response.Body).Decode(&answer)
}

func printCachedRepositories(out output, repositories map[string]entries.Usage) {
	rows := newTable(heading("REPOSITORY ENTRIES SIZE")...)
	for _, name := range slices.Sorted(maps.Keys(repositories)) {
		usage := repositories[name]
		rows.add(text(name), number(usage.Entries), mebibytes(usage.Bytes))
	}
	rows.print(out)
}

func printCacheEntries(out output, summaries []entries.Summary) {
	if len(summaries) == 0 {
		out.line("No entry matches.")
		return
	}
	rows := newTable(heading("KEY REF SIZE CREATED USED")...)
	for _, s := range summaries {
		rows.add(text(s.Key.Key), text(s.Ref), mebibytes(s.Bytes), text(s.Created.Format(time.RFC3339)),
			text(s.Used.Format(time.RFC3339)))
	}
	rows.print(out)
}

func mebibytes(size int64) cell { return cell(fmt.Sprintf("%.1fMi", float64(size)/(1<<20))) }
