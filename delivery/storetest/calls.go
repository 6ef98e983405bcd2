package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// page is the longest list that a dispatcher asks for.
const page = 1001

// audit follows each write. It compares all that the store lists with the
// model, and reads some of the touched deliveries in full.
func (t *trial) audit(touched ...int64) { t.auditList(t.everything(), touched) }

func (t *trial) auditList(listed []delivery.Delivery, touched []int64) {
	const mostDetails = 6
	t.model.promote()
	sameDeliveries("afterwards, Deliveries", listed, t.model.listDeliveries(delivery.DeliveryQuery{}))
	for i := 0; i < len(touched); i += 1 + len(touched)/mostDetails {
		if it := t.model.items[touched[i]]; it != nil {
			t.checkDetail(it.Tenant, it.ID)
		}
	}
	t.checkEndpoints("afterwards, Endpoints", delivery.EndpointQuery{})
	if t.stats != nil {
		got, err := t.stats.Stats(t.ctx, t.name, t.now)
		must("Stats", err)
		got.Name = ""
		same("afterwards, Stats", got, t.model.stats(t.now))
	}
}

// everything pages through the store's deliveries.
func (t *trial) everything() (all []delivery.Delivery) {
	for q := (delivery.DeliveryQuery{Limit: page}); ; {
		got, err := t.store.Deliveries(t.ctx, t.name, q)
		must("Deliveries", err)
		if len(got) > 0 && len(all) > 0 && newestFirst(all[len(all)-1], got[0]) >= 0 {
			failf("Deliveries(%s) starts with %s, which is not after that delivery", show(q), show(got[0]))
		}
		if all = append(all, got...); len(got) < page {
			return all
		}
		q.BeforeCreated, q.BeforeID = all[len(all)-1].Created, all[len(all)-1].ID
	}
}

// sameDeliveries names the delivery that differs, which an index would not.
func sameDeliveries(what string, got, want []delivery.Delivery) {
	same(what+", by id,", idsOf(got), idsOf(want))
	for i := range want {
		if d := diff(got[i], want[i]); d != "" {
			failf("%s: in delivery %d, %s", what, want[i].ID, d[1:])
		}
	}
}

func idsOf(deliveries []delivery.Delivery) []int64 {
	ids := make([]int64, len(deliveries))
	for i := range deliveries {
		ids[i] = deliveries[i].ID
	}
	return ids
}

func (t *trial) addEndpoint(ep delivery.EndpointRecord, limit int) {
	t.called("AddEndpoint", ep, limit)
	t.watch("the record given to AddEndpoint", ep)
	wantErr("AddEndpoint", t.store.AddEndpoint(t.ctx, t.name, ep, limit), t.model.addEndpoint(ep, limit))
	t.checkEndpoints("afterwards, Endpoints", delivery.EndpointQuery{})
}

var errRefused = errors.New("storetest's own error")

// updateEndpoint applies change, and then has the callback return verdict.
func (t *trial) updateEndpoint(k key, change func(*delivery.EndpointRecord), verdict error) {
	before, exists := t.model.endpoints[k]
	after := before
	change(&after)
	t.called("UpdateEndpoint", k.tenant, k.id, after.Settings, after.Lane)
	var seen delivery.EndpointRecord
	err := t.store.UpdateEndpoint(t.ctx, t.name, k.tenant, k.id, func(ep *delivery.EndpointRecord) error {
		seen = *ep
		seen.Settings, seen.Lane.Notes = slices.Clone(ep.Settings), slices.Clone(ep.Lane.Notes)
		change(ep)
		return verdict
	})
	if !exists {
		verdict = delivery.ErrNotFound
	}
	wantErr("UpdateEndpoint", err, verdict)
	same("the record passed to update", seen, before)
	if verdict == nil {
		t.model.endpoints[k] = after
	}
	t.audit()
}

func (t *trial) deleteEndpoint(k key) {
	t.called("DeleteEndpoint", k.tenant, k.id, t.now)
	wantErr("DeleteEndpoint", t.store.DeleteEndpoint(t.ctx, t.name, k.tenant, k.id, t.now), t.model.deleteEndpoint(k, t.now))
	t.audit()
}

func (t *trial) endpoints(q delivery.EndpointQuery) []delivery.EndpointRecord {
	t.called("Endpoints", q)
	t.watch("the query given to Endpoints", q)
	got := t.checkEndpoints("Endpoints", q)
	t.watch("what Endpoints had returned", got)
	return got
}

func (t *trial) checkEndpoints(what string, q delivery.EndpointQuery) []delivery.EndpointRecord {
	want := t.model.listEndpoints(q)
	got, err := t.store.Endpoints(t.ctx, t.name, q)
	must("Endpoints", err)
	same(what, got, want)

	q.SettingsOnly = true
	settings, err := t.store.Endpoints(t.ctx, t.name, q)
	must("Endpoints", err)
	same(what+" with SettingsOnly", withoutLanes(settings), withoutLanes(want))
	return got
}

func withoutLanes(endpoints []delivery.EndpointRecord) []delivery.EndpointRecord {
	endpoints = slices.Clone(endpoints)
	for i := range endpoints {
		endpoints[i].Lane = delivery.Lane{}
	}
	return endpoints
}

// enqueue returns the ids of the new deliveries, in order.
func (t *trial) enqueue(events ...delivery.EventRecord) []int64 {
	t.called("Enqueue", events)
	t.watch("the events given to Enqueue", events)
	made := t.model.enqueue(events)
	must("Enqueue", t.store.Enqueue(t.ctx, t.name, events))
	return t.adopt(made)
}

// adopt gives the model's new deliveries the ids that the store chose.
func (t *trial) adopt(made []*item) []int64 {
	listed := t.everything()
	fresh := slices.DeleteFunc(slices.Clone(listed), func(d delivery.Delivery) bool { return t.model.items[d.ID] != nil })
	slices.SortFunc(fresh, func(a, b delivery.Delivery) int { return cmp.Compare(a.ID, b.ID) })
	if len(fresh) != len(made) {
		failf("afterwards, Deliveries lists %d new deliveries, want %d: %s", len(fresh), len(made), show(fresh))
	}
	for i, it := range made {
		if it.ID = fresh[i].ID; it.ID <= t.model.lastID {
			failf("a new delivery has the id %d, which is not above the earlier %d", it.ID, t.model.lastID)
		}
		if d := diff(fresh[i], it.Delivery); d != "" {
			failf("in new delivery %d of %d, in order of id, %s", i+1, len(made), d[1:])
		}
		t.model.items[it.ID], t.model.lastID = it, it.ID
	}
	t.auditList(listed, idsOf(fresh))
	return idsOf(fresh)
}

func (t *trial) deliveries(q delivery.DeliveryQuery) []delivery.Delivery {
	q.Limit = cmp.Or(q.Limit, page)
	t.called("Deliveries", q)
	got, err := t.store.Deliveries(t.ctx, t.name, q)
	must("Deliveries", err)
	t.watch("what Deliveries had returned", got)
	want := t.model.listDeliveries(q)
	n := min(len(want), q.Limit)
	if !q.DueBy.IsZero() || !q.ExpiresBy.IsZero() { // any n of them will do, in any order
		got = slices.SortedFunc(slices.Values(got), newestFirst)
		ids := idsOf(got)
		if chosen := slices.DeleteFunc(slices.Clone(want), func(d delivery.Delivery) bool { return !slices.Contains(ids, d.ID) }); len(chosen) == n {
			want = chosen
		}
	}
	sameDeliveries("Deliveries", got, want[:n])
	return got
}

func (t *trial) detail(tenant string, id int64) delivery.Detail {
	t.called("Delivery", tenant, id)
	got := t.checkDetail(tenant, id)
	t.watch("what Delivery had returned", got)
	return got
}

func (t *trial) checkDetail(tenant string, id int64) delivery.Detail {
	got, err := t.store.Delivery(t.ctx, t.name, tenant, id)
	what := fmt.Sprintf("Delivery(%s, %d)", show(tenant), id)
	if it := t.model.items[id]; it != nil && it.Tenant == tenant {
		must(what, err)
		same(what, got, it.Detail)
	} else {
		wantErr(what, err, delivery.ErrNotFound)
	}
	return got
}

// move returns how many deliveries were moved.
func (t *trial) move(m delivery.Move) int {
	m.IDs, m.At = slices.Compact(slices.Sorted(slices.Values(m.IDs))), t.now
	t.called("Move", m)
	t.watch("the ids given to Move", m.IDs)
	want := t.model.move(m)
	got, err := t.store.Move(t.ctx, t.name, m)
	must("Move", err)
	same("the list that Move returned", slices.Sorted(slices.Values(got)), want)
	t.audit(m.IDs...)
	return len(got)
}

func (t *trial) purge(before time.Time) {
	t.called("Purge", before)
	t.remove(func() {
		must("Purge", t.store.Purge(t.ctx, t.name, before))
		t.model.purge(before)
	})
}

func (t *trial) deleteTenant(tenant string) {
	t.called("DeleteTenant", tenant)
	t.remove(func() {
		must("DeleteTenant", t.store.DeleteTenant(t.ctx, t.name, tenant))
		t.model.deleteTenant(tenant)
	})
}

// remove also checks that what a write took off the list cannot be read by id.
func (t *trial) remove(write func()) {
	before := t.model.listDeliveries(delivery.DeliveryQuery{})
	write()
	t.audit(t.model.ids()...)
	if i := slices.IndexFunc(before, func(d delivery.Delivery) bool { return t.model.items[d.ID] == nil }); i >= 0 {
		t.checkDetail(before[i].Tenant, before[i].ID)
	}
}

// put writes outbox rows in one transaction, which commits if verdict is nil. It
// returns the ids of the new rows.
func (t *trial) put(verdict error, tenant string, payloads ...[]byte) (ids []int64) {
	t.called("Put", tenant, payloads)
	t.watch("the payload given to Put", payloads)
	wantErr("the transaction", t.inTx(t.ctx, func(tx delivery.Outbox) error {
		for _, payload := range payloads {
			if err := tx.Put(t.ctx, t.name, tenant, payload); err != nil {
				return err
			}
		}
		return verdict
	}), verdict)
	if verdict != nil {
		t.logf("the transaction rolls back")
		payloads = nil
	}
	got, err := t.outbox.Outboxed(t.ctx, t.name, farFuture, page)
	must("Outboxed", err)
	for _, payload := range payloads {
		r := row{OutboxRow: delivery.OutboxRow{Tenant: tenant, Payload: payload}}
		if n := len(t.model.rows); n < len(got) {
			if r.ID = got[n].ID; r.ID <= t.model.lastRow {
				failf("a new outbox row has the id %d, which is not above the earlier %d", r.ID, t.model.lastRow)
			}
		}
		t.model.rows, t.model.lastRow, ids = append(t.model.rows, r), r.ID, append(ids, r.ID)
	}
	same("afterwards, Outboxed", got, t.model.outboxed(farFuture, page))
	t.audit()
	return ids
}

func (t *trial) outboxed(limit int) []delivery.OutboxRow {
	t.called("Outboxed", t.now, limit)
	got, err := t.outbox.Outboxed(t.ctx, t.name, t.now, limit)
	must("Outboxed", err)
	t.watch("what Outboxed had returned", got)
	same("Outboxed", got, t.model.outboxed(t.now, limit))
	return got
}

// relay returns the ids of the new deliveries, in order.
func (t *trial) relay(rows ...delivery.Relayed) []int64 {
	t.called("Relay", rows)
	t.watch("the rows given to Relay", rows)
	var events []delivery.EventRecord
	for _, r := range rows {
		if i := t.model.rowIndex(r.Row); i >= 0 {
			t.model.rows, events = slices.Delete(t.model.rows, i, i+1), append(events, r.Event)
		}
	}
	made := t.model.enqueue(events)
	must("Relay", t.outbox.Relay(t.ctx, t.name, rows))
	ids := t.adopt(made)
	t.outboxed(page)
	return ids
}

func (t *trial) setAside(id int64, problem string, wait time.Duration) {
	until := t.now.Add(wait)
	t.called("SetAside", id, problem, until)
	must("SetAside", t.outbox.SetAside(t.ctx, t.name, id, problem, until))
	if i := t.model.rowIndex(id); i >= 0 {
		t.model.rows[i].Problem, t.model.rows[i].hiddenUntil = problem, until
	}
	t.outboxed(page)
	t.audit()
}
