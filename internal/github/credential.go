// Package github is Paddock's client for GitHub's REST API. It never retries, and every call returns when its
// context ends. It gives typed errors, and refuses calls while GitHub has asked for a pause.
package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Credential is a way to authenticate, and the host to do so at.
type Credential struct {
	Token             string
	AppID             string
	AppInstallationID string
	AppPrivateKey     string
	BasicAuthUsername string
	BasicAuthPassword string

	EnterpriseURL string
	APIURL        string
	RunnerURL     string
}

// String keeps a credential out of logs, should one ever be printed.
func (Credential) String() string { return "[credential]" }

// fields has them under the keys that actions-runner-controller defines for its Secret.
func (c *Credential) fields() map[string]*string {
	return map[string]*string{
		"github_token":               &c.Token,
		"github_app_id":              &c.AppID,
		"github_app_installation_id": &c.AppInstallationID,
		"github_app_private_key":     &c.AppPrivateKey,
		"github_basicauth_username":  &c.BasicAuthUsername,
		"github_basicauth_password":  &c.BasicAuthPassword,
		"github_enterprise_url":      &c.EnterpriseURL,
		"github_url":                 &c.APIURL,
		"github_runner_url":          &c.RunnerURL,
	}
}

// CredentialFromSecret reads a Secret's data. No value is ever taken for a path.
func CredentialFromSecret(data map[string][]byte) (c Credential) {
	for key, field := range c.fields() {
		*field = Clean(string(data[key]))
	}
	return c
}

// Over fills the empty fields of c from base, and trims what editors and shells leave around values.
func (c Credential) Over(base Credential) Credential {
	fallbacks := base.fields()
	for key, field := range c.fields() {
		*field = cmp.Or(Clean(*field), Clean(*fallbacks[key]))
	}
	return c
}

// Clean removes a byte order mark and surrounding white space from a secret value.
func Clean(value string) string {
	value, _, _ = transform.String(withoutBOM(), value)
	return strings.TrimSpace(value)
}

// withoutBOM leaves the bytes of a text without a mark as they are, since a secret need not be UTF-8.
func withoutBOM() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

type method int

const (
	methodBasic method = iota
	methodToken
	methodApp
	// methodAppEverywhere is an App without an installation id. It serves each owner that has installed it.
	methodAppEverywhere
)

// method picks how to authenticate, in actions-runner-controller's order.
func (c Credential) method() (method, error) {
	switch {
	case c.BasicAuthUsername != "" && c.BasicAuthPassword != "":
		return methodBasic, nil
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r >= utf8.RuneSelf }):
		return 0, errors.New("github_token has white space or other stray characters inside; store only the token")
	case c.Token != "":
		return methodToken, nil
	case c.AppID == "" && c.AppInstallationID == "" && c.AppPrivateKey == "":
		return 0, errors.New(
			"it has neither github_token nor github_app_id and github_app_private_key")
	case c.AppID == "" || c.AppPrivateKey == "":
		return 0, errors.New("a GitHub App needs both github_app_id and github_app_private_key")
	case c.AppInstallationID == "" || c.AppInstallationID == "0": // Charts write an unset number as 0.
		return methodAppEverywhere, nil
	}
	if _, err := strconv.ParseInt(c.AppInstallationID, 10, 64); err != nil {
		return 0, errors.New("github_app_installation_id must be the number that ends the installation's URL")
	}
	return methodApp, nil
}

// Endpoint is one GitHub's two addresses. Both end in a slash.
type Endpoint struct {
	API, Web *url.URL
}

// Endpoint derives the addresses. An enterprise URL beats the other two.
func (c Credential) Endpoint() (Endpoint, error) {
	if c.EnterpriseURL != "" {
		base, err := parseBase("github_enterprise_url", c.EnterpriseURL)
		if err != nil {
			return Endpoint{}, err
		}
		return endpointOf(base), nil
	}
	api, err := parseBase("github_url", cmp.Or(c.APIURL, "https://api.github.com/"))
	if err != nil {
		return Endpoint{}, err
	}
	endpoint := endpointOf(api)
	if !isHosted(api.Hostname()) {
		endpoint.API = api // It may be a proxy with a path of its own.
	}
	if c.RunnerURL != "" {
		endpoint.Web, err = parseBase("github_runner_url", c.RunnerURL)
	}
	return endpoint, err
}

// RegistrationProblem says why runners may be unable to register at a web address, or is empty.
func RegistrationProblem(webURL string) string {
	web, err := url.Parse(webURL)
	if err != nil {
		return ""
	}
	usual := map[string]string{"https": "443", "http": "80"}[web.Scheme]
	if port := web.Port(); port != "" && port != usual {
		return fmt.Sprintf("the runner agent drops the port of %s when it registers; serve GitHub on port %s, "+
			"and remove the port from the address", web.Host, usual)
	}
	return ""
}

func isHosted(host string) bool {
	return strings.HasSuffix("."+host, ".github.com") || strings.HasSuffix(host, ".ghe.com")
}

// endpointOf takes either of a GitHub's addresses.
func endpointOf(base *url.URL) Endpoint {
	api, web := *base, *base
	web.Path = strings.TrimSuffix(base.Path, "api/v3/")
	switch {
	case isHosted(base.Hostname()):
		web.Host = strings.TrimPrefix(strings.TrimPrefix(base.Host, "api."), "www.")
		api.Host, api.Path, web.Path = "api."+web.Host, "/", "/"
	case !strings.HasPrefix(base.Host, "api.") && !strings.Contains(base.Host, ".api."):
		api.Path = web.Path + "api/v3/"
	}
	return Endpoint{API: &api, Web: &web}
}

func parseBase(key, text string) (*url.URL, error) {
	base, err := url.Parse(text)
	if err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" || base.User != nil ||
		base.RawQuery+base.Fragment != "" {
		// The text is not repeated, since it may hold a password.
		return nil, fmt.Errorf("%s must be a URL without a user or a query, such as https://github.example.com", key)
	}
	return &url.URL{
		Scheme: base.Scheme, Host: strings.ToLower(base.Host), Path: strings.TrimRight(base.Path, "/") + "/",
	}, nil
}
