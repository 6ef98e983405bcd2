package sqlstore

import (
	"context"
	"time"

	"github.com/sealpost/sealpost/verifier"
)

// OnceStore returns the store through which a receiver's replicas handle each
// event once, across restarts. It needs no dispatcher, and clears out old
// entries as it adds new ones.
func (s *Store) OnceStore() verifier.OnceStore { return handled{s} }

type handled struct{ store *Store }

func (h handled) Claim(ctx context.Context, key, token string, now, until time.Time) (verifier.ClaimResult, error) {
	result := verifier.Busy
	err := h.store.write(ctx, func(c *conn) error {
		var claimed, done bool
		if err := c.query(into(&claimed), `
			INSERT INTO sealpost_handled AS h (id, token, done, until) VALUES (?, ?, FALSE, ?)
			ON CONFLICT (id) DO UPDATE SET token = excluded.token, done = FALSE, until = excluded.until
			WHERE h.until <= ? OR h.token = excluded.token AND NOT h.done
			RETURNING TRUE`, key, token, micros(until), micros(now)); err != nil {
			return err
		}
		if claimed {
			result = verifier.Claimed
			return c.exec(`
				DELETE FROM sealpost_handled
				WHERE id IN (SELECT id FROM sealpost_handled WHERE until <= ? ORDER BY until LIMIT 8 FOR UPDATE SKIP LOCKED)`, micros(now))
		}
		err := c.query(into(&done), `SELECT done FROM sealpost_handled WHERE id = ?`, key)
		if result = verifier.Busy; done {
			result = verifier.Done
		}
		return err
	})
	if err != nil {
		return verifier.Busy, err
	}
	return result, nil
}

func (h handled) Finish(ctx context.Context, key string, until time.Time) error {
	return h.store.write(ctx, func(c *conn) error {
		return c.exec(`
			INSERT INTO sealpost_handled (id, token, done, until) VALUES (?, '', TRUE, ?)
			ON CONFLICT (id) DO UPDATE SET done = TRUE, until = excluded.until`, key, micros(until))
	})
}

func (h handled) Release(ctx context.Context, key, token string) error {
	return h.store.write(ctx, func(c *conn) error {
		return c.exec(`DELETE FROM sealpost_handled WHERE id = ? AND token = ? AND NOT done`, key, token)
	})
}
