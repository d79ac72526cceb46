package receiver

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// Anyone may call the receiver, and it shares its process with admission. These limits and those on bodies
// bound the memory that callers can hold without a signature.
const (
	// maxStrangers is how many connections may be open that have no signed delivery in progress.
	maxStrangers = 512
	// grace is how long one of those keeps its place while others wait. GitHub sends a delivery at once.
	grace = time.Second
	// maxGrace applies for as long as signed deliveries keep coming. The crowd is then likely a burst, in which
	// a delivery may be late only because the processors are busy.
	maxGrace = 5 * time.Second
	// maxHeaderLines is needed besides maxHeaderBytes, since a header of five bytes takes a hundred in memory.
	maxHeaderLines = 100
	maxHeaderBytes = 8 << 10
)

// Listen returns a server for a Receiver, and the listener that it must be run on.
func Listen(address string, handler http.Handler) (*http.Server, net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes, DisableGeneralOptionsHandler: true,
		ReadTimeout: 10 * time.Second, WriteTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, callerKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if c, ok := c.(*caller); ok {
				c.entered(state)
			}
		},
	}
	return server, &door{Listener: listener, left: make(chan struct{}, 1)}, nil
}

// door limits the strangers. Newcomers wait in the kernel's backlog, and the oldest stranger makes way for them,
// so that holding connections open keeps nobody out.
type door struct {
	net.Listener
	left chan struct{}

	mu sync.Mutex
	// strangers holds *caller, the oldest first.
	strangers list.List
	// signedAt is when the last signed delivery came.
	signedAt time.Time
}

func (d *door) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for oldest, wait := d.inTheWay(); oldest != nil; oldest, wait = d.inTheWay() {
		if wait <= 0 {
			_ = oldest.Close()
			continue
		}
		select {
		case <-d.left:
		case <-time.After(wait):
		}
	}
	c := &caller{Conn: conn, door: d}
	d.add(c)
	return c, nil
}

// inTheWay returns the oldest stranger and what is left of its grace, or nil if there is room.
func (d *door) inTheWay() (*caller, time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.strangers.Len() < maxStrangers {
		return nil, 0
	}
	oldest, _ := d.strangers.Front().Value.(*caller)
	age := time.Since(oldest.since)
	return oldest, min(grace-min(age, time.Since(d.signedAt)), maxGrace-age)
}

// add makes a caller the newest stranger.
func (d *door) add(c *caller) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.place != nil {
		d.strangers.Remove(c.place)
	}
	c.place, c.since = d.strangers.PushBack(c), time.Now()
}

func (d *door) remove(c *caller) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.place != nil {
		d.strangers.Remove(c.place)
		c.place = nil
	}
	select {
	case d.left <- struct{}{}:
	default:
	}
}

type callerKey struct{}

// caller is one connection.
type caller struct {
	net.Conn
	door *door
	// place and since are guarded by the door.
	place *list.Element
	since time.Time

	// The server never uses these from two goroutines at once.
	isReused bool
	header   headerMeter
}

// trust stops counting a request's connection as a stranger, until the request has been answered.
func trust(request *http.Request) {
	if c, ok := request.Context().Value(callerKey{}).(*caller); ok {
		c.door.mu.Lock()
		c.door.signedAt = time.Now()
		c.door.mu.Unlock()
		c.door.remove(c)
	}
}

// entered follows the connection's state. A proxy may send anybody's request next, and that gets a grace of its own.
// Only a signed delivery leaves its connection open, so a stranger cannot keep a place in this way.
func (c *caller) entered(state http.ConnState) {
	switch {
	case state == http.StateIdle:
		c.isReused, c.header = true, headerMeter{}
		c.door.add(c)
	case state == http.StateActive && c.isReused:
		c.door.add(c)
	}
}

func (c *caller) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if c.header.count(buffer[:n]) > maxHeaderLines {
		return 0, errors.New("too many headers")
	}
	return n, err
}

func (c *caller) Close() error {
	c.door.remove(c)
	return c.Conn.Close()
}

// CloseWrite lets the server get a refusal to a caller who is still sending.
func (c *caller) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

// headerMeter counts a request's lines up to the first empty one.
type headerMeter struct {
	lines          int
	inLine, isDone bool
}

func (m *headerMeter) count(data []byte) (lines int) {
	for i := 0; i < len(data) && !m.isDone; i++ {
		switch data[i] {
		case '\r':
		case '\n':
			m.lines, m.isDone, m.inLine = m.lines+1, !m.inLine && m.lines > 0, false
		default:
			m.inLine = true
		}
	}
	return m.lines
}
