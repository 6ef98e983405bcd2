package delivery

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
)

// A group stops growing at either bound.
const (
	groupEvents = 256
	groupBytes  = 4 << 20
)

// crowd is how many must be waiting for a commit to start beside another.
const crowd = 12

// A group lets concurrent publishers share a commit. One of them, the leader,
// commits for all who gathered during the commit before, and then hands the
// lead to the next in line. It needs no timer and no goroutine.
type group struct {
	writers int // up to this many commits overlap under load

	mu      sync.Mutex
	waiting []*publisher
	commits int // under way
}

// A publisher is one call, with drafts of one tenant.
type publisher struct {
	drafts []draft
	err    error     // set by the commit
	leads  bool      // guarded by the group's mutex
	called chan bool // true: lead; false: err is ready
}

// errAlone tells a publisher that the shared commit failed. The cause may be
// another's message or another's canceled context, so each tries by itself,
// which is safe because a store skips an event that it already has.
var errAlone = errors.New("the shared commit failed")

type commitFunc func(context.Context, []*publisher) error

func (g *group) do(ctx context.Context, drafts []draft, commit commitFunc) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p := &publisher{drafts: drafts, called: make(chan bool, 1)}
	g.mu.Lock()
	g.waiting = append(g.waiting, p)
	g.handOver()
	g.mu.Unlock()

	select {
	case leads := <-p.called:
		if leads {
			g.lead(ctx, commit)
		}
	case <-ctx.Done():
		g.leave(p)
		return ctx.Err()
	}
	if errors.Is(p.err, errAlone) {
		if err := commit(ctx, []*publisher{p}); err != nil {
			return err
		}
	}
	return p.err
}

// lead commits for the front of the line, where the leader itself stands.
func (g *group) lead(ctx context.Context, commit commitFunc) {
	// Those whom the last commit released may be about to publish again. Letting
	// them run first makes one full group out of two halves.
	runtime.Gosched()
	g.mu.Lock()
	n := 0
	for events, size := 0, 0; n < len(g.waiting) && events < groupEvents && size < groupBytes; n++ {
		for i := range g.waiting[n].drafts {
			events++
			size += len(g.waiting[n].drafts[i].Body)
		}
	}
	members := slices.Clone(g.waiting[:n])
	g.waiting = slices.Delete(g.waiting, 0, n)
	g.commits++
	g.handOver()
	g.mu.Unlock()

	err := errAlone // stands if the store panics
	defer func() {
		if err != nil && n > 1 {
			err = errAlone
		}
		for _, p := range members {
			if err != nil {
				p.err = err
			}
			p.called <- false
		}
		g.mu.Lock()
		g.commits--
		g.handOver()
		g.mu.Unlock()
	}()
	err = commit(ctx, members)
}

// leave takes a publisher out of the line, if it is still there.
func (g *group) leave(p *publisher) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = slices.DeleteFunc(g.waiting, func(other *publisher) bool { return other == p })
	g.handOver()
}

// handOver makes the first in line a leader, if one is wanted. The caller holds the mutex.
func (g *group) handOver() {
	wanted := g.commits == 0 && len(g.waiting) > 0 || g.commits < g.writers && len(g.waiting) >= crowd
	if wanted && !g.waiting[0].leads {
		g.waiting[0].leads = true
		g.waiting[0].called <- true
	}
}
