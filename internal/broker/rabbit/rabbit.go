// Package rabbit speaks to RabbitMQ: its connections, its queues and exchanges, and publishing with confirms.
package rabbit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout  = 5 * time.Second
	closeTimeout = time.Second
)

// Server says how to reach RabbitMQ.
type Server struct{ url string }

// NewServer reads an AMQP URL. Its error never quotes it.
func NewServer(url string) (*Server, error) {
	if _, err := amqp.ParseURI(url); err != nil {
		return nil, errors.New("the URL cannot be read: write it as amqp://user:password@host:5672/vhost, or amqps://, " +
			"with special characters percent-encoded")
	}
	return &Server{url}, nil
}

// link is a connection with one channel.
type link struct {
	*amqp.Channel
	connection *amqp.Connection
	socket     net.Conn
	closed     chan *amqp.Error
	returned   chan amqp.Return
}

// connect opens a link, and has prepare set it up.
func (s *Server) connect(ctx context.Context, prepare func(*link) error) (l *link, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	l = new(link)
	keep := func() bool { return true }
	l.connection, err = amqp.DialConfig(s.url, amqp.Config{
		Properties: amqp.Table{"connection_name": "ledger"},
		Dial: func(network, address string) (_ net.Conn, err error) {
			if l.socket, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address); err == nil {
				keep = l.cutWhenDone(ctx)
			}
			return l.socket, err
		},
	})
	defer keep()
	if err != nil {
		return nil, fmt.Errorf("connect to RabbitMQ: %w", err)
	}
	if err = l.openChannel(); err == nil {
		err = prepare(l)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) openChannel() (err error) {
	if l.Channel, err = l.connection.Channel(); err == nil {
		l.closed = l.NotifyClose(make(chan *amqp.Error, 1))
	}
	return err
}

// cutWhenDone closes the connection when ctx ends. Otherwise the library's calls wait as long as the server blocks.
func (l *link) cutWhenDone(ctx context.Context) (keep func() bool) {
	return context.AfterFunc(ctx, func() { _ = l.socket.Close() })
}

func (l *link) close() {
	_ = l.connection.CloseDeadline(time.Now().Add(closeTimeout)) // it may be closed already
	_ = l.socket.Close()
}

// whyClosed returns the reason why the channel closed, or the fallback error. It works only once.
func (l *link) whyClosed(otherwise error) error {
	if !l.IsClosed() {
		return otherwise
	}
	select {
	case reason := <-l.closed:
		if reason != nil {
			return reason
		}
	case <-time.After(closeTimeout):
	}
	return otherwise
}

func hasCode(err error, code int) bool {
	failure, answered := errors.AsType[*amqp.Error](err)
	return answered && failure.Code == code
}
