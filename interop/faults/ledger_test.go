//go:build linux

package faults

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// A ledger is what the test process, which is never killed, knows of each event.
// It is also the receiver.
type ledger struct {
	t           *testing.T
	url, secret string
	refuse      float64 // the share of requests

	mu           sync.Mutex
	events       map[string]*fate
	acknowledged int
	cutRequests  int
	traps        map[string]chan struct{} // by replica
}

type fate struct {
	state    string // the replica's last word: began, ended or failed
	id       string // as the receiver first saw it
	accepted bool
	repeats  int
}

func newLedger(t *testing.T, refuse float64) *ledger {
	l := &ledger{t: t, secret: signer.NewSecret(), refuse: refuse, events: map[string]*fate{}, traps: map[string]chan struct{}{}}
	v, err := verifier.New(signer.Standard, l.secret, verifier.WithErrorHook(func(_ *http.Request, err error) {
		assert.ErrorIs(t, err, verifier.ErrIncomplete, "only a kill may spoil a request")
	}))
	require.NoError(t, err)
	server := httptest.NewServer(v.Middleware(l))
	t.Cleanup(server.Close)
	l.url = server.URL
	return l
}

func wayOf(name string) way {
	how, _, _ := strings.Cut(name, "/")
	return way(how)
}

// update changes an event's entry, under the lock.
func (l *ledger) update(name string, change func(*fate)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.events[name] == nil {
		l.events[name] = new(fate)
	}
	change(l.events[name])
}

// hear notes a replica's word on an event.
func (l *ledger) hear(state, name string) {
	l.update(name, func(f *fate) {
		if f.state = state; state == "ended" && wayOf(name) != rolledBack {
			l.acknowledged++
		}
	})
}

func (l *ledger) hasAcknowledged(n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acknowledged >= n
}

// trap makes the receiver hold a replica's next request until its connection
// closes. The channel is closed when that request has come.
func (l *ledger) trap(replica string) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traps[replica] = make(chan struct{})
	return l.traps[replica]
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	webhook, _ := verifier.FromContext(r.Context())
	var body struct{ Data payload }
	if !assert.NoError(l.t, json.Unmarshal(webhook.Body, &body)) {
		return
	}
	assert.Equal(l.t, "/"+body.Data.Tenant, r.URL.Path, "an event goes to its own tenant")

	work := time.After(rand.N(10 * time.Millisecond))
	l.update(body.Data.Name, func(f *fate) {
		f.id = cmp.Or(f.id, webhook.ID())
		assert.Equal(l.t, f.id, webhook.ID(), "an event keeps its id")
		if f.accepted {
			f.repeats++
		}
		if from := r.Header.Get("X-Replica"); l.traps[from] != nil {
			close(l.traps[from])
			delete(l.traps, from)
			work = nil
		}
	})
	select {
	case <-work:
	case <-r.Context().Done():
	}
	l.update(body.Data.Name, func(f *fate) {
		switch {
		case r.Context().Err() != nil:
			l.cutRequests++
		case rand.Float64() < l.refuse:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			f.accepted = true
		}
	})
}

// A tally is the result of a trial.
type tally struct {
	kills, crashes                  int
	acknowledged, rolledBack        int
	cutPublishes, failedPublishes   int
	cutRequests, accepted, repeated int
	lost, wronglySent               []string
}

// tally judges each event. The orders are the transactions that did commit,
// whether or not a replica lived to say so.
func (l *ledger) tally(orders map[string]bool) tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := tally{acknowledged: l.acknowledged, cutRequests: l.cutRequests}
	for name, f := range l.events {
		how := wayOf(name)
		switch {
		case f.state == "began":
			t.cutPublishes++
		case f.state == "failed":
			t.failedPublishes++
		case how == rolledBack:
			t.rolledBack++
		}
		if t.repeated += f.repeats; f.accepted {
			t.accepted++
		}
		if owed := orders[name] || f.state == "ended" && how != rolledBack; owed && !f.accepted {
			t.lost = append(t.lost, name)
		}
		if f.id != "" && how != direct && !orders[name] {
			t.wronglySent = append(t.wronglySent, name)
		}
	}
	return t
}

func (t tally) String() string {
	return fmt.Sprintf("%d kills and %d server crashes cut off %d publishes and %d requests; %d publishes returned an error\n"+
		"%d acknowledged, %d rolled back, %d received\n"+
		"lost %d, sent without a commit %d, repeated %d",
		t.kills, t.crashes, t.cutPublishes, t.cutRequests, t.failedPublishes,
		t.acknowledged, t.rolledBack, t.accepted,
		len(t.lost), len(t.wronglySent), t.repeated)
}
