package sealpost_test

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/portal"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// This file is a test for the compiler: it pins the core of the API, which
// programs elsewhere are written against. If it stops compiling, undo the change.

// is compiles only if each argument points to exactly a T.
func is[T any](...*T) {}

// has compiles only if the function or value can be used as a T.
func has[T any](...T) {}

func _(s *signer.Signer, m signer.Message) {
	is[signer.Scheme](&signer.Inwista, &signer.Kennmarq, &signer.Stripe, &signer.Standard, &signer.Svix,
		&signer.GitHub, &signer.Slack, &signer.Shopify, &signer.Twilio, &signer.Paddle)
	has[func(string) (signer.Scheme, bool)](signer.Lookup)
	has[func(signer.Scheme, ...string) (*signer.Signer, error)](signer.New)
	has[func(http.Header, signer.Message) error](s.Sign)
	is[string](&m.ID, &m.URL)
	is[time.Time](&m.Time)
	is[[]byte](&m.Body)
}

func _(v *verifier.Verifier, e event.Event) {
	has[func(signer.Scheme, string, ...verifier.Option) (*verifier.Verifier, error)](verifier.New)
	has[func(func() time.Time) verifier.Option](verifier.WithClock)
	has[func(http.Header, []byte) error](v.Verify)
	has[func(*http.Request) ([]byte, error)](v.VerifyRequest)
	has[func(http.Handler) http.Handler](v.Middleware)
	is[error](&verifier.ErrMissingHeader, &verifier.ErrMalformedHeader, &verifier.ErrMismatch,
		&verifier.ErrTooOld, &verifier.ErrTooNew, &verifier.ErrTooLarge)
	is[string](&e.ID, &e.Type)
}

func _(ours retry.Policy, theirs interface {
	Next(failures int) (wait time.Duration, ok bool)
}) {
	has[retry.Policy](theirs)
	has[func(int) (time.Duration, bool)](ours.Next)
	has[func(...time.Duration) retry.Policy](retry.Schedule)
	has[func(func() backoff.BackOff, int) retry.Policy](retry.FromBackOff)
}

func _(d *delivery.Dispatcher, c delivery.Config) {
	has[func() delivery.Profile](delivery.Inwista, delivery.Kennmarq, delivery.Standard)
	is[delivery.Store](&c.Store)
	is[delivery.Profile](&c.Profile)
	is[retry.Policy](&c.Profile.Retry)
	is[string](&c.Name)
	is[bool](&c.InsecureAllowLocal)
	is[func(http.RoundTripper) http.RoundTripper](&c.WrapTransport)
	is[*slog.Logger](&c.Logger)
	has[func(delivery.Config) (*delivery.Dispatcher, error)](delivery.New)
	has[func(context.Context) error](d.Run)
	has[func(string) *delivery.Tenant](d.Tenant)
}

func _(t *delivery.Tenant, s delivery.EndpointSpec, e delivery.Endpoint, m delivery.Message) {
	is[string](&s.URL, &s.Description, &e.ID, &e.URL, &e.PauseReason, &m.Type, &m.Key)
	is[bool](&s.Sandbox, &e.Paused, &m.Sandbox)
	is[[]string](&s.Types)
	is[any](&m.Data)
	has[func(context.Context, delivery.EndpointSpec) (delivery.Endpoint, string, error)](t.AddEndpoint)
	has[func(context.Context, string) (delivery.Endpoint, error)](t.Endpoint)
	has[func(context.Context, string, time.Duration) (string, error)](t.RotateSecret)
	has[func(context.Context, string) error](t.Resume)
	has[func(context.Context, string) (delivery.Attempt, error)](t.SendTest)
	has[func(context.Context, delivery.Message) (event.Event, error)](t.Publish)
	has[func(context.Context, delivery.Outbox, delivery.Message) (event.Event, error)](t.PublishIn)
}

func _(mem *memstore.Store, s *sqlstore.Store) {
	has[delivery.Store](mem, s)
	has[func() *memstore.Store](memstore.New)
	has[func(*sql.DB, ...sqlstore.Option) (*sqlstore.Store, error)](sqlstore.NewSQLite, sqlstore.NewPostgres)
	has[func(context.Context) error](s.Migrate)
	has[func(*sql.Tx) delivery.Outbox](s.Tx)
	has[func(func(*http.Request) (*delivery.Tenant, error), ...portal.Option) http.Handler](portal.New)
}
