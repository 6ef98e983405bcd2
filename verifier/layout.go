package verifier

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/internal/sigheader"
	"github.com/sealpost/sealpost/signer"
)

// knowsID reports whether the id that readEvent finds is known to be signed
// and to name the event.
func (v *Verifier) knowsID() bool {
	switch v.scheme.Name() {
	case "inwista", "kennmarq", "stripe", "slack", "paddle":
		return true
	}
	return v.parse != nil || v.scheme.SignsID()
}

// readEvent knows where each sender puts an event's id, type and data.
func (v *Verifier) readEvent(h http.Header, body []byte) (event.Event, error) {
	if v.parse != nil {
		return v.parse(h, body)
	}
	// These go by name, which survives Scheme.WithHeader. A host that borrows
	// the scheme need not borrow the envelope, so other bodies read as usual.
	if envelope := envelopeOf(v.scheme.Name()); envelope != nil {
		if e, err := envelope.Parse(body); err == nil {
			return e, nil
		}
	}

	data, err := asJSON(body, v.scheme == signer.GitHub || v.scheme == signer.Slack)
	switch v.scheme { // these two have an id even if the body cannot be read
	case signer.GitHub:
		return fromHeaders(h, "X-Github-Delivery", "X-Github-Event", data), err
	case signer.Shopify:
		return fromHeaders(h, "X-Shopify-Webhook-Id", "X-Shopify-Topic", data), err
	}
	if err != nil {
		return event.Event{}, err
	}
	switch v.scheme {
	case signer.Twilio:
		return event.Event{Data: data}, nil
	case signer.Slack:
		return slackEvent(data), nil
	case signer.Stripe:
		return stripeEvent(data), nil
	default:
		return usualEvent(data), nil
	}
}

func envelopeOf(scheme string) event.Envelope {
	switch scheme {
	case "inwista":
		return event.Inwista
	case "kennmarq":
		return event.Kennmarq
	}
	return nil
}

func fromHeaders(h http.Header, id, eventType string, data json.RawMessage) event.Event {
	return event.Event{ID: sigheader.Get(h, id), Type: sigheader.Get(h, eventType), Data: data}
}

// usualEvent reads the layout that Standard Webhooks, Svix's customers, Paddle
// and most others share, give or take a member's name.
func usualEvent(body json.RawMessage) event.Event {
	o := asObject(body)
	e := event.Event{
		ID:      o.text("event_id", "id"),
		Type:    o.text("event_type", "eventType", "type", "event"),
		Time:    o.time("timestamp", "created", "occurred_at"),
		Sandbox: string(o["livemode"]) == "false",
		Data:    body,
	}
	if data, ok := o["data"]; ok {
		e.Data = data
	}
	return e
}

func stripeEvent(body json.RawMessage) event.Event {
	e := usualEvent(body)
	if inner := asObject(e.Data)["object"]; bytes.HasPrefix(inner, []byte("{")) {
		e.Data = inner
	}
	return e
}

func slackEvent(body json.RawMessage) event.Event {
	o := asObject(body)
	e := event.Event{ID: o.text("event_id"), Type: o.text("type", "command"), Time: o.time("event_time"), Data: body}
	if inner, ok := o["event"]; ok && e.Type == "event_callback" {
		e.Type, e.Data = asObject(inner).text("type"), inner
	}
	return e
}

// asJSON returns a JSON body as it is, and a form as an object of strings. It
// goes by the bytes, since Content-Type is not signed. With inPayload, a form's
// "payload" field is the real body.
func asJSON(body []byte, inPayload bool) (json.RawMessage, error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte(byteOrderMark)))
	if json.Valid(body) {
		return body, nil
	}
	form, err := url.ParseQuery(string(body))
	if err != nil || len(body) > 0 && (bytes.ContainsAny(body[:1], "{[<") || !bytes.Contains(body, []byte("="))) {
		return nil, errors.New("the body is neither JSON nor a form; read it with WithParser")
	}
	if payload := []byte(form.Get("payload")); inPayload && json.Valid(payload) {
		return payload, nil
	}
	fields := make(map[string]any, len(form))
	for name, values := range form {
		if fields[name] = values; len(values) == 1 {
			fields[name] = values[0]
		}
	}
	return json.Marshal(fields)
}

const byteOrderMark = "\ufeff"

// object is a JSON object's members. Unlike a struct, it matches their names in
// their exact letter case.
type object map[string]json.RawMessage

// asObject returns no members for JSON of any other kind.
func asObject(data json.RawMessage) object {
	var o object
	_ = json.Unmarshal(data, &o)
	return o
}

// text returns the first of the members that is a string or a number.
func (o object) text(names ...string) string {
	for _, name := range names {
		var (
			s string
			n json.Number
		)
		if json.Unmarshal(o[name], &s) == nil || json.Unmarshal(o[name], &n) == nil {
			if text := cmp.Or(s, n.String()); text != "" {
				return text
			}
		}
	}
	return ""
}

// time returns the first of the members that is Unix seconds or RFC 3339.
func (o object) time(names ...string) time.Time {
	const year10000 = 253402300800 // anything later is in some other unit
	for _, name := range names {
		var unix int64
		if json.Unmarshal(o[name], &unix) == nil && 0 < unix && unix < year10000 {
			return time.Unix(unix, 0).UTC()
		}
		if t, err := time.Parse(time.RFC3339, o.text(name)); err == nil {
			return t
		}
	}
	return time.Time{}
}
