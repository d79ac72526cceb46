// Package network gives the tests' servers host names and the usual ports, without root. The runner agent drops the
// port of the address that it registers at, so a server on some free port of the loopback address is out of its reach.
//
// The network is an HTTP proxy that knows only its own hosts, so nothing that uses it can reach any other.
package network

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"

	"k8s.io/client-go/util/cert"
)

// Network is a set of hosts.
type Network struct {
	proxy *httptest.Server

	mu    sync.Mutex
	hosts map[string]*Host
}

// Host serves one handler on ports 80 and 443.
type Host struct {
	// CA is the PEM text of the private CA that its certificate comes from.
	CA []byte

	handler http.Handler
	secure  *httptest.Server
}

// New starts an empty network.
func New() *Network {
	n := &Network{hosts: map[string]*Host{}}
	n.proxy = httptest.NewServer(n)
	return n
}

// InMemory is a network without a socket, whose hosts only its Transport reaches, and only over plain HTTP.
func InMemory() *Network { return &Network{hosts: map[string]*Host{}} }

// Close ends every connection.
func (n *Network) Close() {
	if n.proxy != nil {
		closeNow(n.proxy)
	}
}

// closeNow does not wait for requests, since an agent's poll lasts a minute.
func closeNow(server *httptest.Server) {
	server.Listener.Close()
	server.CloseClientConnections()
}

// ProxyURL is the value for http_proxy and https_proxy.
func (n *Network) ProxyURL() string { return n.proxy.URL }

// Add starts a host.
func (n *Network) Add(name string, handler http.Handler) *Host {
	host := &Host{handler: handler}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[name] = host
	return host
}

// AddSecure starts a host that also speaks TLS. Its key takes a moment to make.
func (n *Network) AddSecure(name string, handler http.Handler) (*Host, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	host := n.Add(name, handler)
	host.CA, host.secure = chain, httptest.NewUnstartedServer(handler)
	host.secure.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	host.secure.Config.ErrorLog = log.New(io.Discard, "", 0) // Some clients are meant to distrust it.
	host.secure.StartTLS()
	return host, nil
}

// Remove ends a host.
func (n *Network) Remove(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if host := n.hosts[name]; host != nil && host.secure != nil {
		closeNow(host.secure)
	}
	delete(n.hosts, name)
}

// find returns the host that listens at an address, or nil.
func (n *Network) find(address *url.URL, port string) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address.Port() != "" && address.Port() != port {
		return nil
	}
	return n.hosts[address.Hostname()]
}

func (n *Network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if host := n.find(r.URL, "80"); host != nil && r.Method != http.MethodConnect {
		host.handler.ServeHTTP(w, r)
	} else if host := n.find(r.URL, "443"); host != nil && host.secure != nil && r.Method == http.MethodConnect {
		tunnel(w, host.secure.Listener.Addr().String())
	} else {
		http.Error(w, "no such host in the test's network", http.StatusBadGateway)
	}
}

func tunnel(w http.ResponseWriter, address string) {
	backend, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer backend.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(backend, caller)
		backend.Close()
	}()
	_, _ = io.Copy(caller, backend)
}

// Transport reaches the hosts from this process, trusting no private CA.
// Plain HTTP needs no socket, which keeps thousands of simulated runners cheap.
func (n *Network) Transport() http.RoundTripper {
	if n.proxy == nil {
		return transport{network: n}
	}
	proxy, _ := url.Parse(n.ProxyURL())
	return transport{n, &http.Transport{Proxy: http.ProxyURL(proxy)}}
}

type transport struct {
	network *Network
	proxied http.RoundTripper
}

func (t transport) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	if r.URL.Scheme != "http" && t.proxied != nil {
		return t.proxied.RoundTrip(r)
	}
	host := t.network.find(r.URL, "80")
	if host == nil || r.URL.Scheme != "http" {
		return nil, fmt.Errorf("no host %s in the test's network", r.URL.Host)
	}
	defer func() {
		if reason := recover(); reason == http.ErrAbortHandler { //nolint:errorlint // As net/http compares it.
			err = io.ErrUnexpectedEOF
		} else if reason != nil {
			panic(reason)
		}
	}()
	recorder, served := httptest.NewRecorder(), r.Clone(r.Context())
	served.Body, served.Host = cmp.Or[io.ReadCloser](r.Body, http.NoBody), r.URL.Host
	if r.Context().Err() == nil {
		host.handler.ServeHTTP(recorder, served)
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response := recorder.Result()
	response.Request = r
	return response, nil
}
