package testkit

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Direction is the way in which bytes cross a Link.
type Direction int

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

// Link carries TCP connections to a port on loopback, and fails as a network or a proxy does.
type Link struct {
	Port       int
	Target     atomic.Int32 // where new connections lead
	CutCommits atomic.Int32 // this many bookings are still to lose their connection between COMMIT and its answer

	mu      sync.Mutex
	changed sync.Cond
	silent  Direction
	era     int // connections of an earlier one are silent for good
	open    map[net.Conn]bool
}

// NewLink listens on a free port until the test ends.
func NewLink(t testing.TB, target int) *Link {
	t.Helper()
	return listen(t, target, func(server net.Conn) net.Conn { return server })
}

func listen(t testing.TB, target int, wrap func(server net.Conn) net.Conn) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	l := &Link{Port: listener.Addr().(*net.TCPAddr).Port, open: map[net.Conn]bool{}}
	l.changed.L = &l.mu
	l.Target.Store(int32(target))
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.connect(client, wrap)
		}
	}()
	return l
}

// Through gives a URL of the target that leads through the link.
func (l *Link) Through(url string) string {
	return strings.Replace(url, fmt.Sprint(":", l.Target.Load()), fmt.Sprint(":", l.Port), 1)
}

func (l *Link) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	l.changed.Broadcast()
}

// Silence holds bytes back, and tells neither side.
func (l *Link) Silence(direction Direction) { l.change(func() { l.silent = direction }) }

// Heal delivers what was held back.
func (l *Link) Heal() { l.Silence(0) }

// Forget makes the present connections silent for good, as a firewall that has lost its table does. New ones work.
func (l *Link) Forget() { l.change(func() { l.era++ }) }

// Cut closes the present connections.
func (l *Link) Cut() {
	l.change(func() {
		for connection := range l.open {
			_ = connection.Close()
		}
		clear(l.open)
	})
}

func (l *Link) connect(client net.Conn, wrap func(net.Conn) net.Conn) {
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", l.Target.Load()))
	if err != nil {
		_ = client.Close()
		return
	}
	server = wrap(server)
	var era int
	l.change(func() { era, l.open[client], l.open[server] = l.era, true, true })
	go l.carry(server, client, ToClient, era)
	l.carry(client, server, ToServer, era)
}

func (l *Link) carry(from, to net.Conn, direction Direction, era int) {
	defer l.change(func() {
		_, _ = from.Close(), to.Close()
		delete(l.open, from)
		delete(l.open, to)
	})
	booking, buffer := false, make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		l.awaitPassage(from, direction, era) // the end of a connection is held back too
		if err != nil {
			return
		}
		if direction == ToClient { // Postgres reports each change of the application's name
			commits := bytes.Contains(buffer[:n], []byte("COMMIT\x00"))
			if commits && booking && l.CutCommits.Load() > 0 {
				l.CutCommits.Add(-1)
				return
			}
			booking = !commits && (booking || bytes.Contains(buffer[:n], []byte("ledger booking")))
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *Link) awaitPassage(from net.Conn, direction Direction, era int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.open[from] && (l.silent&direction != 0 || l.era != era) {
		l.changed.Wait()
	}
}
