//go:build linux

package faults

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A link is a network path to a server that can drop everything, with no error
// to either end. A connection that it has cut stays silent after it is mended,
// as one does when a firewall has forgotten it.
type link struct {
	net.Listener
	era atomic.Int64 // odd while it is cut
}

func (l *link) cut()  { l.era.Add(1) }
func (l *link) mend() { l.era.Add(1) }

func newLink(t *testing.T, server string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &link{Listener: listener}
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	context.AfterFunc(t.Context(), func() { _ = l.Close() })
	wg.Go(func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				_ = near.Close()
				continue
			}
			context.AfterFunc(t.Context(), func() { _, _ = near.Close(), far.Close() })
			era := l.era.Load()
			wg.Go(func() { _, _ = io.Copy(linkEnd{far, l, era}, near) })
			wg.Go(func() { _, _ = io.Copy(linkEnd{near, l, era}, far) })
		}
	})
	return l
}

type linkEnd struct {
	to   io.Writer
	link *link
	era  int64 // when the connection was made
}

func (e linkEnd) Write(p []byte) (int, error) {
	if e.era%2 == 1 || e.era != e.link.era.Load() {
		return len(p), nil
	}
	return e.to.Write(p)
}
