package river_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/internal/testdb"
	webhook "github.com/sealpost/sealpost/interop/river"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// An endpoint is both the host's record of it and the receiver behind it.
type endpoint struct {
	url         string
	statuses    []int
	retryAfter  string
	failLookups int

	bodies []string // of the requests that verified
	paused bool
}

type endpoints struct {
	signer *signer.Signer
	mu     sync.Mutex
	byID   map[string]*endpoint
}

func (e *endpoints) Find(_ context.Context, id string) (string, *signer.Signer, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	ep := e.byID[id]
	if ep.failLookups--; ep.failLookups >= 0 {
		return "", nil, errors.New("the look-up failed")
	}
	return ep.url, e.signer, nil
}

func (e *endpoints) Pause(_ context.Context, id string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.byID[id].paused = true
	return nil
}

func (e *endpoints) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	e.mu.Lock()
	defer e.mu.Unlock()
	ep := e.byID[r.URL.Path[1:]]
	w.Header().Set("Retry-After", ep.retryAfter)
	w.WriteHeader(ep.statuses[min(len(ep.bodies), len(ep.statuses)-1)])
	ep.bodies = append(ep.bodies, string(body))
}

// soon is River's retry policy for the host's own faults.
type soon struct{}

func (soon) NextRetry(*rivertype.JobRow) time.Time { return time.Now().Add(200 * time.Millisecond) }

func startRiver(t *testing.T, worker *webhook.Worker) *river.Client[pgx.Tx] {
	t.Helper()
	conn := testdb.PostgresConfig(t)
	config, err := pgxpool.ParseConfig(conn.ConnString())
	require.NoError(t, err)
	config.ConnConfig = conn
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)

	driver, quiet := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	require.NoError(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(t, err)

	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	client, err := river.NewClient(driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 4}},
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond, RetryPolicy: soon{}, Logger: quiet,
	})
	require.NoError(t, err)
	require.NoError(t, client.Start(context.WithoutCancel(t.Context())))
	t.Cleanup(func() { require.NoError(t, client.Stop(context.Background())) })
	return client
}

func TestJobsFollowTheVerdict(t *testing.T) {
	secret := signer.NewSecret()
	s, err := signer.New(signer.Standard, secret)
	require.NoError(t, err)
	v, err := verifier.New(signer.Standard, secret)
	require.NoError(t, err)
	all := &endpoints{signer: s, byID: map[string]*endpoint{}}
	receiver := httptest.NewServer(v.Middleware(all))
	t.Cleanup(receiver.Close)

	profile := delivery.Standard()
	profile.Retry = retry.Schedule(time.Millisecond, time.Millisecond)
	sender, err := delivery.NewSender(delivery.SenderConfig{Profile: profile, InsecureAllowLocal: true})
	require.NoError(t, err)
	t.Cleanup(sender.CloseIdleConnections)
	encoded, err := sender.Encode("acme", delivery.Message{Type: "invoice.paid", Data: json.RawMessage(`{"total":1.50,"id":"in_1"}`)})
	require.NoError(t, err)
	client := startRiver(t, &webhook.Worker{Sender: sender, Endpoints: all})

	for _, c := range []struct {
		name     string
		endpoint endpoint
		state    rivertype.JobState
		requests int
		problem  string
		wait     time.Duration
		paused   bool
	}{
		{name: "succeeds", endpoint: endpoint{statuses: []int{204}}, state: rivertype.JobStateCompleted, requests: 1},
		{name: "retries_until_it_succeeds", endpoint: endpoint{statuses: []int{500, 503, 200}}, state: rivertype.JobStateCompleted, requests: 3},
		{name: "ends_with_the_schedule", endpoint: endpoint{statuses: []int{500}}, state: rivertype.JobStateCancelled, requests: 3, problem: "exhausted: attempt 3: status 500"},
		{name: "ends_and_pauses_at_410", endpoint: endpoint{statuses: []int{410}}, state: rivertype.JobStateCancelled, requests: 1, problem: "refused", paused: true},
		{name: "waits_for_Retry-After", endpoint: endpoint{statuses: []int{429}, retryAfter: "7200"}, state: rivertype.JobStateScheduled, requests: 1, wait: 2 * time.Hour},
		{name: "uses_no_attempt_on_a_fault_of_the_host", endpoint: endpoint{statuses: []int{500, 500, 200}, failLookups: 1}, state: rivertype.JobStateCompleted, requests: 3, problem: "look-up"},
		{name: "gives_up_a_URL_that_is_refused", endpoint: endpoint{url: "ftp://127.0.0.1/"}, state: rivertype.JobStateCancelled, problem: "URL"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ep := &c.endpoint
			ep.url = cmp.Or(ep.url, receiver.URL+"/"+c.name)
			all.mu.Lock()
			all.byID[c.name] = ep
			all.mu.Unlock()

			began := time.Now()
			inserted, err := client.Insert(t.Context(), webhook.Args{EndpointID: c.name, Event: encoded}, nil)
			require.NoError(t, err)
			var job *rivertype.JobRow
			require.Eventually(t, func() bool {
				job, err = client.JobGet(t.Context(), inserted.Job.ID)
				return err != nil || job.FinalizedAt != nil || job.State == rivertype.JobStateScheduled
			}, time.Minute, 10*time.Millisecond)
			require.NoError(t, err)

			all.mu.Lock()
			defer all.mu.Unlock()
			assert.Equal(t, c.state, job.State)
			assert.Equal(t, slices.Repeat([]string{string(encoded.Body)}, c.requests), append([]string{}, ep.bodies...))
			assert.Equal(t, c.paused, ep.paused)
			if c.problem == "" {
				assert.Empty(t, job.Errors)
			} else if assert.Len(t, job.Errors, 1) {
				assert.Contains(t, job.Errors[0].Error, c.problem)
			}
			if c.wait > 0 {
				assert.WithinRange(t, job.ScheduledAt, began.Add(c.wait), time.Now().Add(c.wait))
			}
		})
	}
}
