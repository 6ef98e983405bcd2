// Package river sends webhooks from River jobs with a delivery.Sender, for a host
// that already runs that queue. River keeps and schedules the jobs; sealpost
// encodes, guards, signs and judges each attempt.
//
//	workers := river.NewWorkers()
//	river.AddWorker(workers, &Worker{Sender: sender, Endpoints: endpoints})
//
//	encoded, err := sender.Encode("acme", delivery.Message{Type: "invoice.paid", Data: invoice})
//	_, err = client.InsertTx(ctx, tx, Args{EndpointID: id, Event: encoded}, nil)
package river

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/riverqueue/river"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/signer"
)

// Args are one event on its way to one endpoint. They hold no secret. The body
// is a []byte, which JSON spells in base64, so River's jsonb column cannot
// reorder its keys.
type Args struct {
	EndpointID string
	Event      delivery.EncodedEvent
}

// Kind implements [river.JobArgs].
func (Args) Kind() string { return "webhook" }

// Endpoints are the host's own record of where webhooks go.
type Endpoints interface {
	// Find is called for each attempt, so a new URL or secret counts at once.
	Find(ctx context.Context, id string) (url string, s *signer.Signer, err error)
	// Pause is called when the receiver asks for no more.
	Pause(ctx context.Context, id string) error
}

// A Worker makes one attempt each time that River runs its job.
//
// It follows a verdict to try again by snoozing the job, which takes the wait
// and uses none of River's attempts. Those are left for the host's own faults,
// such as a failed look-up, which then do not count against the receiver. River's
// JobTimeout must be longer than the profile's Timeout.
type Worker struct {
	river.WorkerDefaults[Args]
	Sender    *delivery.Sender
	Endpoints Endpoints
}

// Work implements [river.Worker].
func (w *Worker) Work(ctx context.Context, job *river.Job[Args]) error {
	var count struct {
		Snoozes int `json:"snoozes"` // River keeps it
	}
	if err := json.Unmarshal(job.Metadata, &count); err != nil {
		return err
	}
	url, s, err := w.Endpoints.Find(ctx, job.Args.EndpointID)
	if err != nil {
		return err
	}
	v, err := w.Sender.Send(ctx, delivery.Request{URL: url, Signer: s, Event: job.Args.Event, Failures: count.Snoozes})
	if _, invalid := errors.AsType[*delivery.InputError](err); invalid {
		return river.JobCancel(err)
	} else if err != nil {
		return err // River is stopping
	}
	if v.Pause {
		if err := w.Endpoints.Pause(ctx, job.Args.EndpointID); err != nil {
			return err
		}
	}
	switch v.State {
	case delivery.Succeeded:
		return nil
	case delivery.Pending:
		return river.JobSnooze(v.Wait)
	default:
		a := v.Attempt
		return river.JobCancel(fmt.Errorf("%s: attempt %d: %s", v.Reason, a.Number, cmp.Or(a.Error, fmt.Sprint("status ", a.Status))))
	}
}
