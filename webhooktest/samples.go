package webhooktest

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/inwista"
	"github.com/sealpost/sealpost/event/kennmarq"
)

// Samples returns one event of each type that the profile is known to send,
// ready to publish: those of Inwista or Kennmarq if it uses their envelope,
// then its test event. The values are made up, and links expire a day from now.
func Samples(p delivery.Profile) []delivery.Message {
	var samples []delivery.Message
	switch p.Envelope {
	case event.Inwista:
		samples = inwistaSamples()
	case event.Kennmarq:
		samples = kennmarqSamples()
	}
	if p.TestType != "" {
		samples = append(samples, testEvent(p, p.TestType))
	}
	return samples
}

// Sample returns the one of [Samples] that has the type. Any other type gets
// the data of the profile's test event.
func Sample(p delivery.Profile, eventType string) delivery.Message {
	for _, m := range Samples(p) {
		if m.Type == eventType {
			return m
		}
	}
	return testEvent(p, eventType)
}

func testEvent(p delivery.Profile, eventType string) delivery.Message {
	if len(p.TestData) == 0 {
		return delivery.Message{Type: eventType, Data: json.RawMessage("{}")}
	}
	return delivery.Message{Type: eventType, Data: slices.Clone(p.TestData)}
}

// inwistaSamples hold what trips receivers: text outside ASCII, an & in a link,
// a fraction, and a size past 32 bits.
func inwistaSamples() []delivery.Message {
	expires := time.Now().Add(24 * time.Hour).Unix()
	project := inwista.Project{ID: "prj_sample", Name: "Päivän uutiset – jakso 12", Language: "fi", DurationSeconds: 1834.5}
	subtitles := inwista.File{
		Format: "srt", Name: "jakso12.srt", MimeType: "application/x-subrip",
		URL: "https://files.example.com/jakso12.srt?project=prj_sample&download=1", ExpiresAt: expires,
	}
	text := inwista.File{
		Format: "txt", Name: "jakso12.txt", MimeType: "text/plain",
		URL: "https://files.example.com/jakso12.txt?project=prj_sample&download=1", ExpiresAt: expires,
	}
	video := inwista.Video{
		Name: "jakso12.mp4", MimeType: "video/mp4", SizeBytes: 6_442_450_944,
		URL: "https://files.example.com/jakso12.mp4?project=prj_sample&download=1", ExpiresAt: expires,
	}
	return []delivery.Message{
		message(inwista.TranscriptCompleted{Project: project, Files: inwista.Files{subtitles, text}}),
		message(inwista.ExportCompleted{Project: project, Files: inwista.Files{subtitles}, Video: video}),
	}
}

// kennmarqSamples leave null the members whose shapes are not published.
func kennmarqSamples() []delivery.Message {
	return []delivery.Message{
		message(kennmarq.MarkCompleted{
			MarkID: "mark_sample", Mode: kennmarq.ModeCloud, ProjectID: "proj_sample", Kind: kennmarq.KindPicture,
			Format: "image/png", Bytes: 482113, WatermarkID: "wm_sample", LogIndex: 1042,
			SHA256:   "af2bdbe1aa9b6ec1e2ade1d694f41fc71a831d0268e9891562113d8a62add1bf",
			Manifest: "urn:uuid:7c9e6679-7425-40de-944b-e07fc1f90ae7", Safety: json.RawMessage("null"),
		}),
		message(kennmarq.MarkFailed{
			MarkID: "mark_sample", ProjectID: "proj_sample", Kind: kennmarq.KindClip,
			Error: kennmarq.Failure{Code: "sample_failure", Message: "The clip could not be decoded."},
		}),
		message(kennmarq.CheckBlocked{
			RequestID: "req_sample", Endpoint: "/v1/sample", ProjectID: "proj_sample",
			Policy: json.RawMessage("null"), Reason: "sample_reason", Picture: kennmarq.PictureFile,
		}),
	}
}

func message(payload interface{ EventType() string }) delivery.Message {
	return delivery.Message{Type: payload.EventType(), Data: payload}
}
