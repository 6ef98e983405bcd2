package delivery

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

const (
	// unfitWait holds back an endpoint whose record cannot be opened. Another
	// replica may have the key, or this one may soon be replaced.
	unfitWait = 5 * time.Second
	// recordPatience is how long past its lease an outcome is still offered to a
	// store that keeps failing. Without a bound, one outcome that the store
	// cannot take would stop all sending.
	recordPatience = time.Minute
)

// record stores every outcome that has gathered, in one write, and frees its
// slot.
func (r *runner) record(storing context.Context) error {
	for len(r.finished) > 0 {
		r.unrecorded = append(r.unrecorded, <-r.finished)
	}
	if len(r.unrecorded) == 0 {
		return nil
	}
	settlements := r.gather(storing)
	reports := make([]Report, len(settlements))
	for i, s := range settlements {
		ep := &s.jobs[0].lease.Endpoint
		reports[i] = Report{Tenant: ep.Tenant, EndpointID: ep.ID, Results: s.results, Update: s.update}
	}
	ctx, cancel := context.WithTimeout(storing, storeTimeout)
	defer cancel()
	err := r.store.Record(ctx, r.name, reports)

	r.unrecorded = slices.DeleteFunc(r.unrecorded, func(j *job) bool {
		if err != nil && time.Since(j.until) < recordPatience {
			return false
		}
		r.slots.add(&j.lease.Endpoint, -1)
		return true
	})
	if err != nil {
		return err
	}
	var notices []Notice
	for _, s := range settlements {
		notices = append(notices, s.notices...)
	}
	if len(notices) > 0 {
		r.notices <- notices
	}
	return nil
}

// gather groups the unrecorded jobs by endpoint.
func (r *runner) gather(ctx context.Context) []*settlement {
	var settlements []*settlement
	byEndpoint := map[endpointKey]*settlement{}
	for _, j := range r.unrecorded {
		ep := &j.lease.Endpoint
		key := endpointKey{ep.Tenant, ep.ID}
		s := byEndpoint[key]
		if s == nil {
			s = &settlement{d: r.Dispatcher}
			byEndpoint[key] = s
			settlements = append(settlements, s)
		}
		s.jobs, s.results = append(s.jobs, j), append(s.results, j.result)
		if j.unfit != nil && !s.unfit {
			s.unfit = true
			r.report(ctx, taskOpen, j.unfit)
		}
		if a := j.result.Attempt; a != nil && a.Duration >= r.profile.Timeout && !ep.Lane.Slow {
			r.slots.waryUntil = time.Now().Add(r.profile.Timeout)
		}
	}
	return settlements
}

// A settlement is what one batch of outcomes means for one endpoint.
type settlement struct {
	d       *Dispatcher
	jobs    []*job
	results []Result
	unfit   bool
	notices []Notice
}

// update is Report.Update. It runs in the store's transaction, so of several
// replicas only one sees an endpoint become paused, and announces it.
func (s *settlement) update(lane *Lane, accepted []Result) {
	s.notices = s.notices[:0]
	var h health
	if json.Unmarshal(lane.Notes, &h) != nil {
		h = health{MaxInFlight: lane.Cap}
	}
	for i := range accepted {
		res := &accepted[i]
		if s.d.observe != nil {
			s.announce(res)
		}
		if res.Attempt != nil && h.count(s.d.profile, res) {
			ep := &s.jobs[0].lease.Endpoint
			s.notices = append(s.notices, Notice{Kind: EndpointPaused, Tenant: ep.Tenant, EndpointID: ep.ID, Reason: h.PauseReason})
		}
	}
	if s.unfit {
		h.NotBefore = max(h.NotBefore, time.Now().Add(unfitWait).UnixMicro())
	}
	*lane = h.lane()
}

func (s *settlement) announce(res *Result) {
	lease := s.jobs[slices.IndexFunc(s.jobs, func(j *job) bool { return j.result.Delivery == res.Delivery })].lease
	dl := lease.Delivery.after(res)
	if res.Attempt != nil {
		n := noticeOf(AttemptMade, dl)
		n.Trace = lease.Trace
		s.notices = append(s.notices, n)
	}
	if res.State == Failed && !res.Overruled {
		s.notices = append(s.notices, noticeOf(DeliveryFailed, dl))
	}
}

// after returns the delivery as a result leaves it.
func (dl Delivery) after(res *Result) Delivery {
	dl.State, dl.Reason, dl.Due = res.State, res.Reason, res.At
	if res.State != Pending {
		dl.Due, dl.Ended = time.Time{}, res.At
	}
	if res.Attempt != nil {
		dl.Attempts, dl.Last = res.Attempt.Number, *res.Attempt
	}
	return dl
}
