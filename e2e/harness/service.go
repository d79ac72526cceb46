package harness

import (
	"io"
	"net"
	"slices"
	"sync"
)

// Service stands in for kube-proxy: it gives each new connection to the next ready backend, and leaves open ones alone.
type Service struct {
	listener net.Listener

	mu       sync.Mutex
	backends []string
	turn     int
}

// NewService listens on loopback.
func NewService() *Service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	s := &Service{listener: listener}
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(connection)
		}
	}()
	return s
}

// Address is where the Service listens.
func (s *Service) Address() string { return s.listener.Addr().String() }

// Close stops listening.
func (s *Service) Close() { s.listener.Close() }

// Add makes a backend ready.
func (s *Service) Add(backend string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = append(s.backends, backend)
}

// Remove makes a backend unready.
func (s *Service) Remove(backend string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = slices.DeleteFunc(s.backends, func(b string) bool { return b == backend })
}

func (s *Service) next() (backend string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn++; len(s.backends) == 0 {
		return "", false
	}
	return s.backends[s.turn%len(s.backends)], true
}

func (s *Service) forward(caller net.Conn) {
	defer caller.Close()
	address, ok := s.next()
	if !ok {
		return
	}
	backend, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(backend, caller)
		backend.Close()
	}()
	_, _ = io.Copy(caller, backend)
}
