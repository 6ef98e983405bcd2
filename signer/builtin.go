package signer

import "strings"

// The built-in schemes.
var (
	// Inwista signs the body: "X-Inwista-Signature: sha256=HEX".
	Inwista = HMAC(HMACSpec{
		Name: "inwista", Header: "X-Inwista-Signature", Prefix: "sha256=", Signed: "{body}",
	})

	// Kennmarq signs "TS.body": "Kennmarq-Signature: t=TS,v1=HEX".
	Kennmarq = HMAC(HMACSpec{
		Name: "kennmarq", Header: "Kennmarq-Signature", Separator: ",",
		TimestampPrefix: "t=", Prefix: "v1=", Signed: "{timestamp}.{body}",
	})

	// Stripe signs "TS.body": "Stripe-Signature: t=TS,v1=HEX".
	Stripe = HMAC(HMACSpec{
		Name: "stripe", Header: "Stripe-Signature", Separator: ",",
		TimestampPrefix: "t=", Prefix: "v1=", Signed: "{timestamp}.{body}",
	})

	// Standard follows the Standard Webhooks specification, and is the one to
	// pick for a new product. It signs "ID.TS.body" with HMAC-SHA256 (v1), or
	// with Ed25519 (v1a) when given a key from [NewKeyPair].
	Standard = standard("standard", "Webhook")

	// Svix is Standard under svix-* headers. It also verifies webhook-* ones.
	Svix = standard("svix", "Svix", "Webhook")

	// GitHub signs the body: "X-Hub-Signature-256: sha256=HEX".
	GitHub = HMAC(HMACSpec{
		Name: "github", Header: "X-Hub-Signature-256", Prefix: "sha256=",
		IDHeader: "X-GitHub-Delivery", Signed: "{body}",
	})

	// Slack signs "v0:TS:body": "X-Slack-Signature: v0=HEX".
	Slack = HMAC(HMACSpec{
		Name: "slack", Header: "X-Slack-Signature", Prefix: "v0=",
		TimestampHeader: "X-Slack-Request-Timestamp", Signed: "v0:{timestamp}:{body}",
	})

	// Shopify signs the body: "X-Shopify-Hmac-Sha256: BASE64".
	Shopify = HMAC(HMACSpec{
		Name: "shopify", Header: "X-Shopify-Hmac-Sha256", Base64: true,
		IDHeader: "X-Shopify-Webhook-Id", Signed: "{body}",
	})

	// Twilio signs the URL and the fields of a form: "X-Twilio-Signature:
	// BASE64". Any other body is bound by its hex SHA-256 in the URL's
	// bodySHA256 parameter. Set Content-Type before signing; with neither it nor
	// that parameter, Sign takes the body for a form and labels it so.
	Twilio = Define(Definition{Name: "twilio", Headers: []string{twilioHeader}, Keyring: newTwilioKeyring})

	// Paddle signs "TS:body": "Paddle-Signature: ts=TS;h1=HEX".
	Paddle = HMAC(HMACSpec{
		Name: "paddle", Header: "Paddle-Signature", Separator: ";",
		TimestampPrefix: "ts=", Prefix: "h1=", Signed: "{timestamp}:{body}",
	})
)

// Schemes returns the built-in schemes.
func Schemes() []Scheme {
	return []Scheme{Inwista, Kennmarq, Stripe, Standard, Svix, GitHub, Slack, Shopify, Twilio, Paddle}
}

// Lookup finds a built-in scheme by name, in any letter case.
func Lookup(name string) (Scheme, bool) {
	for _, s := range Schemes() {
		if strings.EqualFold(s.Name(), strings.TrimSpace(name)) {
			return s, true
		}
	}
	return Scheme{}, false
}
