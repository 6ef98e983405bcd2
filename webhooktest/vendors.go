package webhooktest

import (
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/signer"
)

// imitate returns the headers, id format and body layout of a scheme's vendor.
// It goes by name, which survives Scheme.WithHeader.
func imitate(scheme signer.Scheme) (p delivery.Profile, encode func(event.Event) ([]byte, error)) {
	p = delivery.Standard()
	if scheme != signer.Standard {
		p.Timeout = 10 * time.Second
	}
	switch scheme.Name() {
	case "inwista":
		p = delivery.Inwista()
	case "kennmarq":
		p = delivery.Kennmarq()
	case "stripe":
		p.IDFormat.Prefix, encode = "evt_", stripeBody
	case "paddle":
		p.IDFormat.Prefix, encode = "evt_", paddleBody
	case "slack":
		p.IDFormat.Prefix, encode = "Ev", slackBody
	case "github":
		p.Envelope, p.TypeHeader, p.TestType = event.Bare, "X-GitHub-Event", "ping"
	case "shopify":
		p.Envelope, p.TypeHeader = event.Bare, "X-Shopify-Topic"
	case "twilio":
		encode = twilioBody
	}
	if encode == nil {
		encode = p.Envelope.Encode
	}
	p.Scheme = scheme
	return p, encode
}

type object = map[string]any

func stripeBody(e event.Event) ([]byte, error) {
	return marshal(object{
		"id": e.ID, "object": "event", "type": e.Type, "created": e.Time.Unix(),
		"livemode": !e.Sandbox, "data": object{"object": e.Data},
	})
}

func paddleBody(e event.Event) ([]byte, error) {
	return marshal(object{
		"event_id": e.ID, "event_type": e.Type, "occurred_at": e.Time.UTC().Format(time.RFC3339), "data": e.Data,
	})
}

// slackBody is a callback of the Events API, where the type sits in the data.
func slackBody(e event.Event) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(e.Data, &members); err != nil {
		return nil, fmt.Errorf("a Slack event's data is a JSON object: %w", err)
	}
	inner := object{}
	for name, value := range members {
		inner[name] = value
	}
	inner["type"] = e.Type
	return marshal(object{
		"type": "event_callback", "team_id": e.Tenant, "event_id": e.ID, "event_time": e.Time.Unix(), "event": inner,
	})
}

// twilioBody is a form, with no id or type.
func twilioBody(e event.Event) ([]byte, error) {
	var fields map[string]string
	if err := json.Unmarshal(e.Data, &fields); err != nil {
		return nil, fmt.Errorf("Twilio posts a form, so the data is an object of strings; give JSON as Request.Body: %w", err)
	}
	form := url.Values{}
	for name, value := range fields {
		form.Set(name, value)
	}
	return []byte(form.Encode()), nil
}
