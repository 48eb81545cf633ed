package testkit

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Wire is a Link to Postgres that works, and counts what crosses it. The connections must not use TLS.
type Wire struct {
	*Link
	Statements atomic.Int64 // that the server has finished, pings too

	mu    sync.Mutex
	trips []int
}

// NewWire leads to a Postgres whose replies each take an extra delay.
func NewWire(t testing.TB, target int, delay time.Duration) *Wire {
	t.Helper()
	w := new(Wire)
	w.Link = listen(t, target, func(server net.Conn) net.Conn { return w.tap(server, delay) })
	return w
}

// Bookings gives the round trips of each booking that has committed since the last call.
func (w *Wire) Bookings() (trips []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	trips, w.trips = w.trips, nil
	return trips
}

// tapped is a connection to the server. A round trip is whatever the client sends between two replies.
type tapped struct {
	net.Conn
	replies  io.Reader
	answered atomic.Bool
	trips    atomic.Int64 // of the present transaction
}

func (c *tapped) Read(buffer []byte) (int, error) { return c.replies.Read(buffer) }

func (c *tapped) Write(sent []byte) (int, error) {
	if c.answered.Swap(false) {
		c.trips.Add(1)
	}
	return c.Conn.Write(sent)
}

func (w *Wire) tap(server net.Conn, delay time.Duration) net.Conn {
	type reply struct {
		data []byte
		due  time.Time
	}
	replies, delivered := io.Pipe()
	c, underWay := &tapped{Conn: server, replies: replies}, make(chan reply, 1024)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			if err != nil {
				return
			}
			underWay <- reply{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	go func() {
		var unread []byte
		booking := false
		for r := range underWay {
			time.Sleep(time.Until(r.due))
			// A message is a letter, and a length that counts itself.
			for unread = append(unread, r.data...); len(unread) > 4 && len(unread) > int(binary.BigEndian.Uint32(unread[1:])); {
				end := 1 + binary.BigEndian.Uint32(unread[1:])
				booking, unread = w.count(c, unread[0], unread[5:end], booking), unread[end:]
			}
			c.answered.Store(true)
			_, _ = delivered.Write(r.data)
		}
		_ = delivered.Close()
	}()
	return c
}

// count notes one message of the server. It reports whether the connection is in a booking after that.
func (w *Wire) count(c *tapped, kind byte, body []byte, booking bool) bool {
	const completed, empty, setting, ready = 'C', 'I', 'S', 'Z'
	if kind == completed || kind == empty {
		w.Statements.Add(1)
	}
	switch {
	case kind == setting:
		return booking || bytes.Contains(body, []byte("ledger booking"))
	case kind == completed && booking && bytes.HasPrefix(body, []byte("COMMIT")):
		w.mu.Lock()
		defer w.mu.Unlock()
		w.trips = append(w.trips, int(c.trips.Load()))
	case kind == ready && body[0] == 'I':
		c.trips.Store(0)
		return false
	}
	return booking
}
