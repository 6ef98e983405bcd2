package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/sealpost/sealpost/delivery"
)

// A riverTuning sets River's workers and timers. A zero timer keeps its default.
type riverTuning struct {
	name           string
	workers        int
	cooldown, poll time.Duration
}

var (
	tunedRiver = riverTuning{name: "River, tuned", workers: 2000, cooldown: river.FetchCooldownMin}
	// Fewer workers open fewer connections, which can outweigh smaller fetches.
	leanRiver = riverTuning{name: "River, tuned, with fewer workers", workers: 500, cooldown: river.FetchCooldownMin}
	// The cooldown also spaces out the notifications that inserts send, so a
	// long one makes inserting cheaper.
	defaultRiver = riverTuning{name: "River, default cooldown", workers: 2000}
	// On SQLite, River looks for notifications only every 50 ms, so it finds a
	// job sooner by polling for it.
	pollingRiver = riverTuning{name: "River, tuned and polling each 1 ms", workers: 2000, cooldown: river.FetchCooldownMin, poll: river.FetchPollIntervalMin}
)

// rivers returns River with each tuning, or nothing under -only.
func (b *bench) rivers(tunings ...riverTuning) (all []contender) {
	for _, tuning := range tunings {
		if b.peers {
			all = append(all, tuning.contender())
		}
	}
	return all
}

func (tuning riverTuning) contender() contender {
	return contender{name: tuning.name, open: tuning.open}
}

func (tuning riverTuning) open(ctx context.Context, t *trial) (queue, error) {
	if t.db.engine == sqlite {
		pool, err := t.db.open()
		if err != nil {
			return nil, err
		}
		pool.SetMaxOpenConns(1) // as riversqlite's documentation advises
		return newRiverQueue(ctx, t, tuning, riversqlite.New(pool), func() { _ = pool.Close() })
	}
	config, err := pgxpool.ParseConfig(os.Getenv(postgresEnv))
	if err != nil {
		return nil, err
	}
	config.MaxConns, config.ConnConfig.RuntimeParams["search_path"] = poolSize, t.db.name
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return newRiverQueue(ctx, t, tuning, riverpgxv5.New(pool), pool.Close)
}

// A webhookJob is the least that a team would store. The endpoint's URL and
// secret stay in memory, and no history of attempts is kept.
type webhookJob struct {
	Endpoint int    `json:"endpoint"`
	EventID  string `json:"id"`
	Body     string `json:"body"` // as JSON, its keys would be reordered
}

func (webhookJob) Kind() string { return "webhook" }

type riverQueue[Tx any] struct {
	trial     *trial
	client    *river.Client[Tx]
	poster    *poster
	closePool func()
}

func newRiverQueue[Tx any](ctx context.Context, t *trial, tuning riverTuning, driver riverdriver.Driver[Tx], closePool func()) (_ queue, err error) {
	defer func() {
		if err != nil {
			closePool()
		}
	}()
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	q := &riverQueue[Tx]{trial: t, closePool: closePool}
	if q.poster, err = newPoster(t, tuning.workers); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[webhookJob]) error {
		return q.poster.post(ctx, job.Args.Endpoint, job.Args.EventID, []byte(job.Args.Body))
	}))
	q.client, err = river.NewClient(driver, &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: tuning.workers}},
		Workers:           workers,
		FetchCooldown:     tuning.cooldown,
		FetchPollInterval: tuning.poll,
		JobTimeout:        delivery.Standard().Timeout,
		Logger:            logger,
	})
	return q, err
}

func (q *riverQueue[Tx]) job(seq int) (webhookJob, error) {
	p, err := q.poster.encoder.Encode(q.trial.message(seq))
	return webhookJob{Endpoint: q.trial.endpointOf(seq), EventID: p.ID, Body: string(p.Body)}, err
}

func (q *riverQueue[Tx]) publish(ctx context.Context, seq int) error {
	job, err := q.job(seq)
	if err == nil {
		_, err = q.client.Insert(ctx, job, nil)
	}
	return err
}

func (q *riverQueue[Tx]) fill(ctx context.Context) error {
	var batch []river.InsertManyParams
	for seq := range q.trial.events {
		job, err := q.job(seq)
		if err != nil {
			return err
		}
		if batch = append(batch, river.InsertManyParams{Args: job}); len(batch) == 1000 || seq == q.trial.events-1 {
			if _, err := q.client.InsertManyFast(ctx, batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return nil
}

func (q *riverQueue[Tx]) start(ctx context.Context) (stop func() error, err error) {
	return func() error { return q.client.Stop(context.WithoutCancel(ctx)) }, q.client.Start(ctx)
}

func (q *riverQueue[Tx]) pending(ctx context.Context) (n int, err error) {
	err = q.trial.db.admin.QueryRowContext(ctx, `SELECT count(*) FROM river_job WHERE state <> 'completed'`).Scan(&n)
	return n, err
}

func (q *riverQueue[Tx]) close() {
	q.poster.transport.CloseIdleConnections()
	q.closePool()
}
