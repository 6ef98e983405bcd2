package inbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/verifier"
)

// head is the first line of a stored webhook, and the body as it arrived is the
// rest. Its JSON names are part of the storage format. What a sender chose is
// held as bytes, since a JSON string cannot hold invalid UTF-8.
type head struct {
	Tenant []byte              `json:"tenant,omitempty"`
	ID     []byte              `json:"id,omitempty"`
	Time   time.Time           `json:"time,omitzero"`
	Secret int                 `json:"secret,omitempty"`
	Header map[string][][]byte `json:"header"`
}

func encode(w *verifier.Webhook, header http.Header) []byte {
	h := head{Tenant: []byte(w.Tenant), ID: []byte(w.ID()), Time: w.Time.UTC(), Secret: w.SecretIndex, Header: map[string][][]byte{}}
	for name, values := range header {
		for _, value := range values {
			h.Header[name] = append(h.Header[name], []byte(value))
		}
	}
	line, _ := json.Marshal(h) // the time is near the clock's, and nothing else can fail
	return slices.Concat(line, []byte("\n"), w.Body)
}

func decode(v *verifier.Verifier, stored []byte) (*verifier.Webhook, error) {
	var h head
	line, body, found := bytes.Cut(stored, []byte("\n"))
	if !found || json.Unmarshal(line, &h) != nil || h.Header == nil {
		return nil, errors.New("inbox: the stored event is not one that an inbox wrote")
	}
	header := make(http.Header, len(h.Header))
	for name, values := range h.Header {
		for _, value := range values {
			header[name] = append(header[name], string(value))
		}
	}
	w := v.Restore(string(h.Tenant), string(h.ID), header, body)
	w.Time, w.SecretIndex = h.Time, h.Secret
	return w, nil
}

// verbatim is [event.Bare] for data that need not be JSON, which saves a body
// from growing by a third in base64.
type verbatim struct{}

func (verbatim) Encode(e event.Event) ([]byte, error) { return bytes.Clone(e.Data), nil }

func (verbatim) Parse(body []byte) (event.Event, error) {
	return event.Event{Data: bytes.Clone(body)}, nil
}
