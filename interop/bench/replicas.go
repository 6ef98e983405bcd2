package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/sealpost/sealpost/delivery"
)

// replicaEnv makes this program a replica. It holds the database's engine and name.
const replicaEnv = "SEALPOST_BENCH_REPLICA"

func replicas(ctx context.Context, b *bench) error {
	load := hundred(b.count(drainEvents, 8))
	b.table(fmt.Sprintf("Deliveries a second from a backlog of %s events over %d endpoints. Each replica is a process of its own on this machine, "+
		"so they share its cores. The shares are the last round's.", whole(load.events), load.endpoints),
		"database", "replicas", "rate", "÷ one replica", "shares of the requests", "sent twice")
	for _, e := range b.engines {
		var results [3]replicasResult
		var turns []func() error
		for i := range results {
			turns = append(turns, func() error { return b.replicasOnce(ctx, e, load, i+1, &results[i]) })
		}
		if err := b.interleave(turns...); err != nil {
			return err
		}
		for i, r := range results {
			rate := r.rates.median()
			b.row(string(e), whole(i+1), whole(rate), times(rate/results[0].rates.median()), strings.Join(r.shares, ", "), whole(r.repeats))
		}
	}
	return nil
}

type replicasResult struct {
	rates   series
	shares  []string
	repeats int // in all rounds
}

func (b *bench) replicasOnce(ctx context.Context, e engine, load workload, n int, result *replicasResult) error {
	return sealpost.try(ctx, e, load, func(t *trial, q queue) (err error) {
		if err := q.fill(ctx); err != nil {
			return err
		}
		var all []*replica
		defer func() {
			for _, r := range all {
				_ = r.orders.Close()
				err = errors.Join(err, r.cmd.Wait())
			}
		}()
		for range n {
			r, err := startReplica(ctx, t.db)
			if err != nil {
				return err
			}
			all = append(all, r)
		}

		result.shares = nil
		took, err := b.timed(false, func() error {
			for _, r := range all {
				if _, err := fmt.Fprintln(r.orders, "run"); err != nil {
					return err
				}
			}
			if err := t.receiver.await(ctx, t.deliveries()); err != nil {
				return err
			}
			for _, r := range all {
				_ = r.orders.Close()
			}
			for _, r := range all {
				var sent float64
				if _, err := fmt.Fscanln(r.answers, &sent); err != nil {
					return fmt.Errorf("a replica did not stop cleanly: %w", err)
				}
				result.shares = append(result.shares, figure("%.0f%%", 100*sent/float64(t.deliveries())))
			}
			return nil
		})
		if err != nil {
			return err
		}
		result.rates.add(float64(t.deliveries()) / took.Seconds())
		result.repeats += int(t.receiver.repeats.Load())
		return expectPending(ctx, q, 0)
	})
}

// A replica is a child process. It prints a line when it is ready, runs from
// the first line of its input to the end of it, and then prints how many
// requests it made.
type replica struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Reader
}

func startReplica(ctx context.Context, db *database) (*replica, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r := &replica{cmd: exec.CommandContext(ctx, self)}
	r.cmd.Env, r.cmd.Stderr = append(os.Environ(), replicaEnv+"="+string(db.engine)+" "+db.name), os.Stderr
	if r.orders, err = r.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := r.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := r.cmd.Start(); err != nil {
		return nil, err
	}
	r.answers = bufio.NewReader(answers)
	if _, err := r.answers.ReadString('\n'); err != nil {
		return nil, fmt.Errorf("a replica did not start: %w", errors.Join(err, r.cmd.Wait()))
	}
	return r, nil
}

// runReplica is the child's side.
func runReplica(ctx context.Context, where string, stdin io.Reader, stdout io.Writer) error {
	e, name, _ := strings.Cut(where, " ")
	t := &trial{db: &database{engine: engine(e), name: name}}
	var counter countingTransport
	q, err := t.dispatcher(ctx, nil, func(c *delivery.Config) {
		c.WrapTransport = func(next http.RoundTripper) http.RoundTripper {
			counter.next = next
			return &counter
		}
	})
	if err != nil {
		return err
	}
	defer q.close()
	if _, err := fmt.Fprintln(stdout, "ready"); err != nil {
		return err
	}
	orders := bufio.NewReader(stdin)
	if _, err := orders.ReadString('\n'); err != nil {
		return err
	}
	err = sending(ctx, q, func() error {
		_, err := io.Copy(io.Discard, orders)
		return err
	})
	if err == nil {
		_, err = fmt.Fprintln(stdout, counter.requests.Load())
	}
	return err
}

type countingTransport struct {
	next     http.RoundTripper
	requests atomic.Int64
}

func (t *countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	t.requests.Add(1)
	return t.next.RoundTrip(r)
}
