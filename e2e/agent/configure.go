package agent

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/e2e/githubsim"
)

// Configure is config.sh without arguments. It returns the exit code.
func (a *Simulated) Configure(ctx context.Context, env Env) int {
	if a.aborts(env) {
		return exitAborted
	}
	if a.IsMarkedRegistered || a.settings != nil {
		a.say("Cannot configure the runner because it is already configured. To reconfigure the runner, " +
			"run 'config.cmd remove' or './config.sh remove' first.")
		return 1
	}
	a.say("# Authentication")
	err := a.register(ctx, env)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		a.say("The SSL connection could not be established, see inner exception.")
	} else if err != nil {
		a.say("%v", err)
	} else {
		a.say("√ Settings Saved.")
		return 0
	}
	return 1
}

type group struct {
	ID      int
	Name    string
	Default bool
}

func (a *Simulated) register(ctx context.Context, env Env) error {
	address, err := url.Parse(env.input("URL"))
	if err != nil || !isTrue(env.input("UNATTENDED")) {
		return errors.New("config.sh would prompt, and there is no terminal")
	}
	api := address.Scheme + "://" + address.Hostname() + "/api/v3/" // The port is dropped.
	c := caller{a.Transport, "RemoteAuth " + env.input("TOKEN")}
	if err := a.findTenant(ctx, c, api, address); err != nil {
		return err
	}
	request := githubsim.Registration{
		URL: address.String(), Name: env.input("NAME"), Version: a.Version, Replace: isTrue(env.input("REPLACE")),
		Ephemeral: isTrue(env.input("EPHEMERAL")), UpdatesDisabled: isTrue(env.input("DISABLEUPDATE")),
	}
	for _, label := range strings.FieldsFunc("self-hosted,Linux,X64,"+env.input("LABELS"), func(r rune) bool {
		return r == ','
	}) {
		request.Labels = append(request.Labels, githubsim.Label{Name: label})
	}
	if request.GroupID, err = findGroup(ctx, c, api+apiPath(address), env.input("RUNNERGROUP")); err != nil {
		return err
	}
	answer, err := call[struct {
		Authorization struct {
			OAuthURL  string `json:"authorization_url"`
			BrokerURL string `json:"server_url"`
			ClientID  string `json:"client_id"`
		}
	}](ctx, c, http.MethodPost, api+"actions/runners/register", request)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusConflict {
		//nolint:revive,staticcheck // It is the agent's text.
		return fmt.Errorf("A runner exists with the same name %s.", request.Name)
	}
	if granted := answer.Authorization; err == nil {
		a.settings = &settings{request.Name, granted.ClientID, granted.OAuthURL, granted.BrokerURL, request.Ephemeral}
	}
	return err
}

func (a *Simulated) findTenant(ctx context.Context, c caller, api string, address *url.URL) error {
	const path = "actions/runner-registration"
	tenant, err := call[struct{ URL string }](ctx, c, http.MethodPost, api+path, struct{ URL string }{address.String()})
	if refused, ok := errors.AsType[*refusal](err); ok {
		a.say("Http response code: %s from 'POST %s' (Request Id: )",
			strings.ReplaceAll(http.StatusText(refused.status), " ", ""), api+path)
	}
	if err == nil && !strings.Contains(tenant.URL, "//"+address.Host+"/") {
		//nolint:revive,staticcheck // It is the agent's text.
		return fmt.Errorf("GitHub Actions is not properly configured in GHES. GHES url: %s, Actions url: %s.",
			address, tenant.URL)
	}
	return err
}

// apiPath is the path in the REST API of the scope at a web address.
func apiPath(address *url.URL) string {
	switch scope := strings.Trim(address.Path, "/"); {
	case strings.HasPrefix(scope, "enterprises/"):
		return scope
	case strings.Contains(scope, "/"):
		return "repos/" + scope
	default:
		return "orgs/" + scope
	}
}

func findGroup(ctx context.Context, c caller, scope, name string) (id int, err error) {
	list, err := call[struct {
		Groups []group `json:"runner_groups"`
	}](ctx, c, http.MethodGet, scope+"/actions/runner-groups", none{})
	if err != nil {
		return 0, err
	}
	if i := slices.IndexFunc(list.Groups,
		func(g group) bool { return name == "" && g.Default || strings.EqualFold(g.Name, name) }); i >= 0 {
		return list.Groups[i].ID, nil
	}
	//nolint:revive,staticcheck // It is the agent's text.
	return 0, fmt.Errorf(`Could not find any self-hosted runner group named "%s".`, name)
}

// readJITConfig takes the settings from the files that a JIT config holds.
func readJITConfig(config string) (*settings, error) {
	var (
		files       map[string][]byte
		runner      struct{ AgentName, ServerURLV2 string }
		credentials struct {
			Data struct{ ClientID, AuthorizationURL string }
		}
	)
	data, err := base64.StdEncoding.DecodeString(config)
	err = errors.Join(err, json.Unmarshal(data, &files))
	err = errors.Join(err, json.Unmarshal(files[".runner"], &runner),
		json.Unmarshal(files[".credentials"], &credentials))
	return &settings{
		runner.AgentName, credentials.Data.ClientID, credentials.Data.AuthorizationURL, runner.ServerURLV2, true,
	}, err
}
