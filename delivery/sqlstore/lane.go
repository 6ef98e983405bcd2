package sqlstore

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sealpost/sealpost/delivery"
)

const never int64 = math.MaxInt64

// A lane is an endpoint's row in the lanes table. It holds the endpoint's leases,
// so a claim writes one row for each endpoint and none for each delivery, and the
// cap is exact across replicas. Whoever changes a lane or what is in its queue
// holds the row's lock; only adding to the queue needs none (see wakeup).
type lane struct {
	id     int64
	ep     delivery.EndpointRecord // ID and Settings only if read with its endpoint
	head   int64
	turn   int64
	leases []lease
	dirty  bool
}

// A lease is stored as five little-endian 64-bit integers.
type lease struct{ delivery, token, until, due, flags int64 }

const leaseBytes = 5 * 8

// Flags of a lease.
const (
	ordered   = 1 << iota // its delivery has an order key
	overruled             // its delivery was moved
)

// laneID needs no look-up, so a publisher can name lanes without reading them.
// If two endpoints ever hashed alike, the primary key would refuse the second.
func laneID(name, tenant, endpoint string) int64 { return hash(name, tenant, endpoint) }

func hash(parts ...string) int64 {
	text := make([]byte, 0, 128)
	for _, part := range parts {
		text = append(append(text, part...), 0)
	}
	sum := sha256.Sum256(text)
	return int64(binary.LittleEndian.Uint64(sum[:]) >> 1)
}

// due is when the lane can next be served. Claims go by it, and it is never
// before the lane's last turn, so one that is served goes to the back.
func (l *lane) due() int64 {
	at := never
	if len(l.leases) < l.ep.Lane.Cap {
		at = l.head
	}
	for _, lease := range l.leases {
		at = min(at, lease.until)
	}
	if l.ep.Lane.Paused {
		return never
	}
	return max(at, micros(l.ep.Lane.NotBefore), l.turn)
}

// expect notes that an unleased delivery may be due at a time.
func (l *lane) expect(due int64) {
	if due < l.head {
		l.head, l.dirty = due, true
	}
}

// catchUp drops the leases that have lapsed, and a turn that lies ahead because
// the clock was set back.
func (l *lane) catchUp(now int64) {
	l.leases = slices.DeleteFunc(l.leases, func(lease lease) bool {
		if lease.until <= now {
			l.head, l.dirty = min(l.head, lease.due), true
		}
		return lease.until <= now
	})
	if l.turn > now {
		l.turn, l.dirty = now, true
	}
}

// leaseOf returns the index of a delivery's lease, or -1.
func (l *lane) leaseOf(delivery int64) int {
	return slices.IndexFunc(l.leases, func(lease lease) bool { return lease.delivery == delivery })
}

const laneColumns = `l.id, l.tenant, l.paused, l.slow, l.cap, l.not_before, l.head, l.turn, l.leases, l.notes`

// scanLanes appends rows of laneColumns, followed by the endpoint's if whole.
func scanLanes(lanes *[]*lane, whole bool) scanFunc {
	return func(r *sql.Rows) error {
		var (
			l         lane
			notBefore int64
			leases    sql.RawBytes
			state     = &l.ep.Lane
		)
		dest := []any{
			&l.id, &l.ep.Tenant, &state.Paused, &state.Slow, &state.Cap, &notBefore, &l.head, &l.turn, &leases,
			(*[]byte)(&state.Notes), &l.ep.ID, (*[]byte)(&l.ep.Settings),
		}
		if !whole {
			dest = dest[:len(dest)-2]
		}
		if err := r.Scan(dest...); err != nil {
			return err
		}
		state.NotBefore = fromMicros(notBefore)
		for ; len(leases) >= leaseBytes; leases = leases[leaseBytes:] {
			var n [5]int64
			_, _ = binary.Decode(leases, binary.LittleEndian, n[:]) // the length is checked
			l.leases = append(l.leases, lease{n[0], n[1], n[2], n[3], n[4]})
		}
		*lanes = append(*lanes, &l)
		return nil
	}
}

// lockLanes waits for the lanes that exist. Taking them in order of id is what
// keeps two transactions from deadlocking.
func (c *conn) lockLanes(ids []int64) (map[int64]*lane, error) {
	var lanes []*lane
	err := c.query(scanLanes(&lanes, false),
		`SELECT `+laneColumns+` FROM sealpost_lanes AS l WHERE l.id = ANY(?) ORDER BY l.id FOR UPDATE`, c.dialect.ints(ids))
	byID := make(map[int64]*lane, len(lanes))
	for _, l := range lanes {
		byID[l.id] = l
	}
	return byID, err
}

// saving writes the lanes that have changed.
func (c *conn) saving(lanes map[int64]*lane) step {
	rows := make([][]any, 0, len(lanes))
	for _, l := range lanes {
		if !l.dirty {
			continue
		}
		leases := make([]byte, 0, len(l.leases)*leaseBytes)
		for _, x := range l.leases {
			leases, _ = binary.Append(leases, binary.LittleEndian, []int64{x.delivery, x.token, x.until, x.due, x.flags})
		}
		state := &l.ep.Lane
		rows = append(rows, []any{
			state.Paused, state.Slow, state.Cap, micros(state.NotBefore), l.head, l.turn, l.due(), leases, []byte(state.Notes), l.id,
		})
	}
	return step{statement: c.dialect.saveLanes, rows: rows}
}

// An orderKey names one line of ordered deliveries.
type orderKey struct {
	lane int64
	key  string
}

// release lets the first delivery of each line go, unless one of that line is
// going already. Ordered deliveries always enter the queue held.
func (c *conn) release(lanes map[int64]*lane, keys map[orderKey]bool) error {
	rows := make([][]any, 0, len(keys))
	for k := range keys {
		rows = append(rows, []any{k.lane, k.key})
		lanes[k.lane].expect(0) // the next claim finds out when
	}
	return c.run(step{statement: c.dialect.releaseKeys, rows: rows})
}

// releaseAfter is release for the lines of some deliveries.
func (c *conn) releaseAfter(lanes map[int64]*lane, deliveries []int64) error {
	if len(deliveries) == 0 {
		return nil
	}
	keys := map[orderKey]bool{}
	if err := c.query(func(r *sql.Rows) error {
		var k orderKey
		err := r.Scan(&k.lane, &k.key)
		keys[k] = true
		return err
	}, `SELECT lane, order_key FROM sealpost_deliveries WHERE id = ANY(?) AND order_key <> ''`, c.dialect.ints(deliveries)); err != nil {
		return err
	}
	return c.release(lanes, keys)
}
