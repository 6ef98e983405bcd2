// Package kennmarq holds the payloads of Kennmarq's events.
//
//	e, err := event.Kennmarq.Parse(body)
//	if err == nil && e.Type == kennmarq.TypeMarkCompleted {
//		var mark kennmarq.MarkCompleted
//		err = json.Unmarshal(e.Data, &mark)
//	}
//
// Each marshals to exactly the members that Kennmarq sends, so a sender can
// publish it as an event's data. Kennmarq does not publish the shapes of
// safety, marks, policy or a clip's frame, so those stay raw JSON.
package kennmarq

import "encoding/json"

// The event types.
const (
	TypeMarkCompleted = "mark.completed"
	TypeMarkFailed    = "mark.failed"
	TypeCheckBlocked  = "check.blocked"
	TypePing          = "ping"
)

// A Mode says where a file was marked.
type Mode string

// The modes.
const (
	ModeCloud Mode = "cloud"
	ModeLocal Mode = "local"
)

// A Kind is the kind of media that was marked.
type Kind string

// The kinds.
const (
	KindPicture Kind = "picture"
	KindSong    Kind = "song"
	KindClip    Kind = "clip"
)

// A Picture says which of a request's pictures the safety check blocked.
type Picture string

// The pictures.
const (
	PictureFile  Picture = "file"
	PictureInput Picture = "input"
)

// MarkCompleted is sent when a file was marked, or a manifest signed.
type MarkCompleted struct {
	MarkID    string `json:"mark_id"`
	Mode      Mode   `json:"mode"`
	ProjectID string `json:"project_id"`
	Kind      Kind   `json:"kind"`
	// Format is a media type, such as "image/png".
	Format      string `json:"format"`
	Bytes       int64  `json:"bytes"`
	SHA256      string `json:"sha256"`
	WatermarkID string `json:"watermark_id"`
	// Manifest is a URN.
	Manifest string `json:"manifest"`
	LogIndex int64  `json:"log_index"`
	// Safety is always sent, and may be null.
	Safety json.RawMessage `json:"safety"`
	// Seconds and Marks are sent for songs and clips only.
	Seconds float64         `json:"seconds,omitempty"`
	Marks   json.RawMessage `json:"marks,omitempty"`
}

// EventType returns [TypeMarkCompleted].
func (MarkCompleted) EventType() string { return TypeMarkCompleted }

// MarkFailed is sent when a clip's job failed.
type MarkFailed struct {
	MarkID    string  `json:"mark_id"`
	ProjectID string  `json:"project_id"`
	Kind      Kind    `json:"kind"`
	Error     Failure `json:"error"`
	// Safety is sent only when a frame was blocked.
	Safety json.RawMessage `json:"safety,omitempty"`
}

// EventType returns [TypeMarkFailed].
func (MarkFailed) EventType() string { return TypeMarkFailed }

// A Failure says why a job failed.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// CheckBlocked is sent when the safety check blocked a picture or a frame. It
// never carries the image or its hash.
type CheckBlocked struct {
	RequestID string `json:"request_id"`
	// Endpoint is the route of Kennmarq's API that was called.
	Endpoint  string          `json:"endpoint"`
	ProjectID string          `json:"project_id"`
	Policy    json.RawMessage `json:"policy"`
	Reason    string          `json:"reason"`
	Picture   Picture         `json:"picture"`
	// Frame is sent for clips only. Kennmarq does not publish this member's
	// name, so "frame" is an assumption; the event's raw data has whatever came.
	Frame json.RawMessage `json:"frame,omitempty"`
}

// EventType returns [TypeCheckBlocked].
func (CheckBlocked) EventType() string { return TypeCheckBlocked }

// Ping is sent when an endpoint's owner asks for a test.
type Ping struct {
	Message string `json:"message"`
}

// EventType returns [TypePing].
func (Ping) EventType() string { return TypePing }
