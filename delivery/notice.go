package delivery

import (
	"context"
	"fmt"
)

// A Notice tells Config.Observe of something that happened.
type Notice struct {
	Kind       NoticeKind
	Name       string // the dispatcher's
	Tenant     string
	EndpointID string
	// Delivery is as it stands afterwards, for AttemptMade and DeliveryFailed.
	// For AttemptMade, its Last is the attempt, Response included, and its State
	// is the attempt's verdict even if a Cancel or Retry has overruled that.
	Delivery Delivery
	// Trace is what Config.Trace returned at publishing, for AttemptMade.
	Trace string
	// Reason says why, for EndpointPaused and OutboxSetAside.
	Reason string
}

// NoticeKind says what a [Notice] is about. Ignore kinds that you do not know.
type NoticeKind string

// A delivery's last attempt gives AttemptMade, and then DeliveryFailed if it
// failed. A test event gives only AttemptMade.
const (
	AttemptMade    NoticeKind = "attempt_made"
	DeliveryFailed NoticeKind = "delivery_failed"
	EndpointPaused NoticeKind = "endpoint_paused"
	OutboxSetAside NoticeKind = "outbox_set_aside"
)

func noticeOf(kind NoticeKind, dl Delivery) Notice {
	return Notice{Kind: kind, Tenant: dl.Tenant, EndpointID: dl.EndpointID, Delivery: dl}
}

func (d *Dispatcher) notify(ctx context.Context, n Notice) {
	if n.Kind == EndpointPaused {
		d.log.WarnContext(ctx, "sealpost: endpoint paused", "tenant", n.Tenant, "endpoint", n.EndpointID, "reason", n.Reason)
	}
	if d.observe == nil {
		return
	}
	defer func() {
		if v := recover(); v != nil {
			d.log.ErrorContext(ctx, "sealpost: Config.Observe panicked", "panic", fmt.Sprint(v))
		}
	}()
	n.Name = d.name
	d.observe(ctx, n)
}
