package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// took is how long every attempt lasts.
const took = 1500 * tick

// An outcome is a result, and the endpoint that it is reported for.
type outcome struct {
	endpoint key
	delivery.Result
}

// returned gives a lease back, with no attempt made.
func (j job) returned() outcome {
	return outcome{endpointOf(&j.Delivery), delivery.Result{
		Delivery: j.Delivery.ID, Token: j.token, State: delivery.Pending, At: j.Delivery.Due, Failures: j.Failures,
	}}
}

func (j job) answered(status int, kind delivery.Outcome) outcome {
	o := j.returned()
	o.At, o.Attempt = j.at.Add(took), &delivery.Attempt{
		Number: j.Delivery.Attempts + 1, Started: j.at, Duration: took, Outcome: kind, Status: status,
		Response: fmt.Appendf(nil, "answer to %d", j.Delivery.ID),
	}
	return o
}

func (j job) succeeded() outcome {
	o := j.answered(200, delivery.OutcomeSuccess)
	o.State = delivery.Succeeded
	return o
}

// retried is due again a wait after the delivery was leased.
func (j job) retried(wait time.Duration) outcome {
	o := j.answered(0, delivery.OutcomeError)
	o.Attempt.Error, o.Attempt.Response = "connection refused", nil
	o.At, o.Failures = j.at.Add(wait), j.Failures+1
	return o
}

func (j job) failed() outcome {
	o := j.answered(500, delivery.OutcomeStatus)
	o.State, o.Reason, o.Failures = delivery.Failed, delivery.ReasonExhausted, j.Failures+1
	return o
}

func (j job) expired() outcome {
	o := j.returned()
	o.State, o.Reason, o.At = delivery.Failed, delivery.ReasonExpired, j.at
	return o
}

func each(jobs []job, end func(job) outcome) []outcome {
	outcomes := make([]outcome, len(jobs))
	for i, j := range jobs {
		outcomes[i] = end(j)
	}
	return outcomes
}

// reportsOf makes one report per endpoint, whose Update does nothing.
func reportsOf(outcomes ...outcome) (reports []delivery.Report) {
	index := map[key]int{}
	for _, o := range outcomes {
		i, ok := index[o.endpoint]
		if !ok {
			i, index[o.endpoint] = len(reports), len(reports)
			reports = append(reports, delivery.Report{
				Tenant: o.endpoint.tenant, EndpointID: o.endpoint.id, Update: func(*delivery.Lane, []delivery.Result) {},
			})
		}
		reports[i].Results = append(reports[i].Results, o.Result)
	}
	return reports
}

// record returns how many results the store accepted.
func (t *trial) record(outcomes ...outcome) int {
	notes := fmt.Appendf(nil, "notes %d", len(t.calls))
	return t.recordWith(func(lane *delivery.Lane) { lane.Notes = notes }, outcomes...)
}

// recordWith is record, with a change for Update to make to each lane.
func (t *trial) recordWith(change func(*delivery.Lane), outcomes ...outcome) (accepted int) {
	type update struct {
		called   bool
		lane     delivery.Lane
		accepted []delivery.Result
	}
	reports := reportsOf(outcomes...)
	updates := make([]update, len(reports))
	for i := range reports {
		t.watch("the results given to Record", reports[i].Results)
		reports[i].Update = func(lane *delivery.Lane, accepted []delivery.Result) {
			updates[i] = update{true, *lane, slices.Clone(accepted)}
			updates[i].lane.Notes = slices.Clone(lane.Notes)
			change(lane)
		}
	}
	t.called("Record", reports)
	given := slices.Clone(reports)
	must("Record", t.store.Record(t.ctx, t.name, given))

	var touched []int64
	for i, r := range reports {
		k, u := key{r.Tenant, r.EndpointID}, updates[i]
		if given[i].Tenant != r.Tenant || given[i].EndpointID != r.EndpointID {
			failf("the store reordered the reports given to Record")
		}
		var want []delivery.Result
		for _, res := range r.Results {
			taken := slices.ContainsFunc(u.accepted, func(a delivery.Result) bool { return a.Delivery == res.Delivery && a.Token == res.Token })
			l := t.model.leases[res.Delivery]
			switch current := l != nil && l.token == res.Token && l.endpoint == k; {
			case taken && !current:
				failf("Record accepted a result for delivery %d, whose token is not that of its lease at endpoint %s", res.Delivery, show(k))
			case taken:
				res.Overruled = l.overruled
				want = append(want, res)
				t.model.accept(res)
			case current && !l.doubtful:
				failf("Record did not pass Update the result for delivery %d, whose lease is live", res.Delivery)
			}
			touched = append(touched, res.Delivery)
		}
		same("what Record passed to Update: accepted", u.accepted, want)
		if u.called && len(want) == 0 {
			failf("Record called Update for endpoint %s with no accepted result", show(k))
		}
		if ep := t.model.endpoints[k]; u.called {
			same("what Record passed to Update: lane", u.lane, ep.Lane)
			change(&ep.Lane)
			t.model.endpoints[k] = ep
		}
		accepted += len(want)
	}
	t.audit(touched...)
	return accepted
}
