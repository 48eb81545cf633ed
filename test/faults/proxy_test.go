package faults

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"ledger/test/testkit"
)

// proxy stands where a database's address would: it can be pointed at another server, and can cut a connection
// between a booking's COMMIT and its answer.
type proxy struct {
	port       int
	target     atomic.Int32
	cutCommits atomic.Int32 // how many are still to be cut
}

func startProxy(t *testing.T, target int) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{port: listener.Addr().(*net.TCPAddr).Port}
	p.target.Store(int32(target))
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(client)
		}
	}()
	return p
}

func (p *proxy) carry(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.target.Load()))
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()

	posting, buffer := false, make([]byte, 64<<10)
	for {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		commits := bytes.HasSuffix(buffer[:n], []byte("commit\x00"))
		if commits && posting && p.cutCommits.Load() > 0 {
			p.cutCommits.Add(-1)
			_ = client.Close() // first, so that the answer cannot slip through
		}
		posting = !commits && (posting || bytes.Contains(buffer[:n], []byte("COPY journal")))
		if _, err := server.Write(buffer[:n]); err != nil {
			return
		}
	}
}
