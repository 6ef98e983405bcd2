package webhooktest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/webhooktest"
)

// This is the example in docs/testing.md. It is a test because synctest needs a
// *testing.T, which an Example function does not have.
func TestKennmarqRetriesForTwoDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		profile := delivery.Kennmarq()
		receiver := webhooktest.NewReceiver(profile.Scheme, webhooktest.Status(500))
		d, err := delivery.New(delivery.Config{
			Store: memstore.New(), Profile: profile, WrapTransport: receiver.WrapTransport,
		})
		require.NoError(t, err)
		go func() { _ = d.Run(t.Context()) }()

		acme := d.Tenant("acme")
		_, secret, err := acme.AddEndpoint(t.Context(), delivery.EndpointSpec{URL: webhooktest.URL})
		require.NoError(t, err)
		require.NoError(t, receiver.SetSecret(secret))
		_, err = acme.Publish(t.Context(), webhooktest.Sample(profile, "mark.completed"))
		require.NoError(t, err)

		time.Sleep(72 * time.Hour) // virtual time
		var after []string
		attempts := receiver.Attempts()
		for _, a := range attempts {
			require.NoError(t, a.Err) // each is signed afresh
			require.Equal(t, attempts[0].Body, a.Body)
			after = append(after, a.Time.Sub(attempts[0].Time).String())
		}
		require.Equal(t, []string{"0s", "1m0s", "6m0s", "36m0s", "2h36m0s", "8h36m0s", "20h36m0s", "44h36m0s"}, after)
	})
}
