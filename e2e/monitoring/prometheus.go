// Package monitoring runs a real Prometheus with the chart's rules, and reads the queries that the chart ships.
package monitoring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/tools"
)

// Target is an operator's metrics, which it serves over TLS.
type Target struct {
	Address, Token string
	// CAFile has the issuer of a certificate for ServerName.
	CAFile, ServerName string
	// CacheAddress has the cache server's metrics, in plain HTTP.
	CacheAddress string
}

// config scrapes as the chart's ServiceMonitor does, but every second.
const config = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: paddock
    honor_labels: true
    scheme: https
    authorization: {credentials: %q}
    tls_config: {ca_file: %q, server_name: %q}
    static_configs: [{targets: [%q]}]
  - job_name: paddock-cache
    static_configs: [{targets: [%q]}]
`

// Prometheus is a running server.
type Prometheus struct {
	*cluster.Process
	address string
}

// Start returns once Prometheus has scraped the target. It keeps its files in dir.
func Start(ctx context.Context, dir string, target Target) (*Prometheus, error) {
	file := filepath.Join(dir, "prometheus.yaml")
	text := fmt.Appendf(nil, config, shipped(alertsFile),
		target.Token, target.CAFile, target.ServerName, target.Address, target.CacheAddress)
	err := errors.Join(tools.Install(ctx, "prometheus"), os.WriteFile(file, text, 0o600))
	if err != nil {
		return nil, err
	}
	p := &Prometheus{address: cluster.FreeAddress()}
	command := exec.Command(tools.Path("prometheus"), "--config.file="+file, "--web.listen-address="+p.address,
		"--storage.tsdb.path="+filepath.Join(dir, "data"))
	command.Env = []string{} // No proxy of the developer's.
	if p.Process, err = cluster.StartProcess(command, filepath.Join(dir, "prometheus.log")); err != nil {
		return nil, err
	}
	if err := p.WaitUntil(ctx, func() error { return p.HasData(ctx, "min(up) == 1") }); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// HasData is nil if a query gives at least one number. A quantile or a ratio of nothing is not one.
func (p *Prometheus) HasData(ctx context.Context, query string) error {
	address := "http://" + p.address + "/api/v1/query?query=" + url.QueryEscape("("+query+") > -Inf")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return fmt.Errorf("%s: %s: %w", query, response.Status, err)
	}
	if len(reply.Data.Result) == 0 {
		return fmt.Errorf("no data for %s %s", query, reply.Error)
	}
	return nil
}
