// Package inwista holds the payloads of Inwista's events.
//
//	e, err := event.Inwista.Parse(body)
//	if err == nil && e.Type == inwista.TypeExportCompleted {
//		var export inwista.ExportCompleted
//		err = json.Unmarshal(e.Data, &export)
//	}
//
// Each marshals to exactly the members that Inwista sends, so a sender can
// publish it as an event's data.
package inwista

import (
	"bytes"
	"encoding/json"
	"time"
)

// The event types.
const (
	TypeTranscriptCompleted = "transcript.completed"
	TypeExportCompleted     = "export.completed"
	TypeWebhookTest         = "webhook.test"
)

// TranscriptCompleted is sent once per project, at its first transcript. A
// sender keeps to that by publishing with the project's id as the key.
type TranscriptCompleted struct {
	Project Project `json:"project"`
	// Files holds the formats that the integration chose.
	Files Files `json:"files"`
}

// EventType returns [TypeTranscriptCompleted].
func (TranscriptCompleted) EventType() string { return TypeTranscriptCompleted }

// Expires returns when the first download link stops working, or the zero Time
// if none does. A sender makes it the message's expiry, so that a long pause
// does not end in dead links being delivered.
func (p TranscriptCompleted) Expires() time.Time { return earliest(0, p.Files) }

// ExportCompleted is sent for every finished video export.
type ExportCompleted struct {
	Project Project `json:"project"`
	Files   Files   `json:"files"`
	Video   Video   `json:"video"`
}

// EventType returns [TypeExportCompleted].
func (ExportCompleted) EventType() string { return TypeExportCompleted }

// Expires is like [TranscriptCompleted.Expires], and counts the video's link.
func (p ExportCompleted) Expires() time.Time { return earliest(p.Video.ExpiresAt, p.Files) }

// WebhookTest is sent when an endpoint's owner asks for a test.
type WebhookTest struct {
	// Project is a placeholder, there because every event has one.
	Project Project `json:"project"`
}

// EventType returns [TypeWebhookTest].
func (WebhookTest) EventType() string { return TypeWebhookTest }

// A Project is the recording that an event is about.
type Project struct {
	ID              string  `json:"id"`
	Name            string  `json:"name"`
	Language        string  `json:"language"`
	DurationSeconds float64 `json:"durationSeconds"`
}

// A File is a transcript in one format, behind a link that lasts 24 hours.
type File struct {
	Format   string `json:"format"`
	Name     string `json:"name"`
	MimeType string `json:"mimeType"`
	URL      string `json:"url"`
	// ExpiresAt is when URL stops working, in Unix seconds.
	ExpiresAt int64 `json:"expiresAt"`
}

// Expired reports whether the link has stopped working by now. One without an
// expiry has not.
func (f File) Expired(now time.Time) bool { return expired(f.ExpiresAt, now) }

// Files is a list of files that is an array in JSON even when it is nil.
type Files []File

// MarshalJSON implements [json.Marshaler].
func (f Files) MarshalJSON() ([]byte, error) {
	if f == nil {
		return []byte("[]"), nil
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false) // Links hold "&"; the caller's encoder decides about it.
	err := enc.Encode([]File(f))
	return buf.Bytes(), err
}

// A Video is an exported video, behind a link that lasts 24 hours.
type Video struct {
	Name      string `json:"name"`
	MimeType  string `json:"mimeType"`
	SizeBytes int64  `json:"sizeBytes"`
	URL       string `json:"url"`
	// ExpiresAt is when URL stops working, in Unix seconds.
	ExpiresAt int64 `json:"expiresAt"`
}

// Expired is like [File.Expired].
func (v Video) Expired(now time.Time) bool { return expired(v.ExpiresAt, now) }

func expired(at int64, now time.Time) bool { return at != 0 && now.Unix() >= at }

func earliest(first int64, files Files) time.Time {
	for _, f := range files {
		if f.ExpiresAt != 0 && (first == 0 || f.ExpiresAt < first) {
			first = f.ExpiresAt
		}
	}
	if first == 0 {
		return time.Time{}
	}
	return time.Unix(first, 0).UTC()
}
