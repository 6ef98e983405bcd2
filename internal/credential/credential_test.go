package credential_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sealpost/sealpost/internal/credential"
)

func TestCredentialsAreToldFromOtherHeaders(t *testing.T) {
	for _, name := range []string{"Authorization", "COOKIE", "X-Api-Key", "X-Goog-Iap-Jwt-Assertion", "X-Session-Id", "Referer", "X-Original-Url"} {
		assert.True(t, credential.InHeader(name), name)
	}
	for _, name := range []string{"Content-Type", "Idempotency-Key", "X-Event-Key", "Stripe-Signature", "Webhook-Id"} {
		assert.False(t, credential.InHeader(name), name)
	}
}
