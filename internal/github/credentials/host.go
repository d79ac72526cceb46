package credentials

import (
	"context"
	"net/url"
	"strings"
)

// Host tells one GitHub from another, since two may have owners of the same name.
type Host string

// OwnHost is the operator's own GitHub.
const OwnHost Host = ""

// Host is the GitHub that a credential is for. It never waits: if the Secret has yet to be read, pending is closed
// once it has been. The host of a credential that has never been usable is not known.
func (s *Store) Host(ctx context.Context, ref Ref) (host Host, isKnown bool, pending <-chan struct{}) {
	if ref.Source() == (Ref{}) {
		return OwnHost, true, nil
	}
	e, reading, _ := s.entry(ctx, ref.Source())
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.client != nil:
		return s.hostOf(e.client.Endpoint.Web), true, nil
	case e.err == nil:
		return OwnHost, false, reading
	default:
		return OwnHost, false, nil
	}
}

// HostAt is the GitHub that a web address belongs to. A server writes its links with its public name, and the operator
// may reach it under another. So an address that no credential has, or may have, is taken for the operator's own.
func (s *Store) HostAt(address string) Host {
	web, err := url.Parse(strings.ToLower(address))
	if err != nil || web.Host == "" {
		return OwnHost
	}
	host := s.hostOf(web)
	if host == OwnHost || host == "github.com" || s.checkHost(web) == nil {
		return host
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		if e.client != nil && nameOf(e.client.Endpoint.Web) == host {
			return host
		}
	}
	return OwnHost
}

func (s *Store) hostOf(web *url.URL) Host {
	if own, err := s.Own.Endpoint(); err == nil && nameOf(own.Web) == nameOf(web) {
		return OwnHost
	}
	return nameOf(web)
}

func nameOf(web *url.URL) Host {
	return Host(strings.TrimSuffix(strings.TrimSuffix(web.Host, ":443"), ":80"))
}
