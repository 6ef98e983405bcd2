package inwista_test

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/inwista"
)

const (
	project = `"project":{"id":"p7","name":"Kesäilta – osa 3","language":"fi","durationSeconds":912}`
	files   = `"files":[{"format":"srt","name":"osa3.srt","mimeType":"application/x-subrip","url":"https://files.example.com/a?x=1&y=2","expiresAt":1790086400}]`
	video   = `"video":{"name":"osa3.mp4","mimeType":"video/mp4","sizeBytes":5368709120,"url":"https://files.example.com/b","expiresAt":1790086400}`
)

func body(typ string, members ...string) string {
	return `{"event":"` + typ + `","id":"evt_5d02c6f1a97be3408c1d","timestamp":1790000000,"workspaceId":"ws_north",` + strings.Join(members, ",") + "}"
}

func TestPayloadsHaveExactlyTheContractsMembers(t *testing.T) {
	for want, payload := range map[string]interface{ EventType() string }{
		body("transcript.completed", project, files):                 new(inwista.TranscriptCompleted),
		body("export.completed", project, files, video):              new(inwista.ExportCompleted),
		body("webhook.test", strings.Replace(project, "2", ".5", 1)): new(inwista.WebhookTest),
	} {
		e, err := event.Inwista.Parse([]byte(want))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(e.Data, payload))

		var data strings.Builder
		enc := json.NewEncoder(&data)
		enc.SetEscapeHTML(false)
		require.NoError(t, enc.Encode(payload))
		e.Type, e.Data = payload.EventType(), []byte(data.String())
		got, err := event.Inwista.Encode(e)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestNoFilesIsAnEmptyArray(t *testing.T) {
	data, err := json.Marshal(inwista.TranscriptCompleted{})
	require.NoError(t, err)
	assert.Contains(t, string(data), `"files":[]`)
}

func TestALinkExpiresAtItsSecond(t *testing.T) {
	at := time.Unix(1790086400, 0)
	file, video := inwista.File{ExpiresAt: at.Unix()}, inwista.Video{ExpiresAt: at.Unix()}
	assert.False(t, file.Expired(at.Add(-time.Nanosecond)))
	assert.False(t, video.Expired(at.Add(-time.Nanosecond)))
	assert.True(t, file.Expired(at))
	assert.True(t, video.Expired(at))
	assert.False(t, inwista.File{}.Expired(at))
}

func TestAPayloadExpiresWithItsFirstLink(t *testing.T) {
	files := []inwista.File{{ExpiresAt: 30}, {}, {ExpiresAt: 20}}
	assert.EqualValues(t, 20, inwista.TranscriptCompleted{Files: files}.Expires().Unix())
	assert.EqualValues(t, 20, inwista.ExportCompleted{Files: files, Video: inwista.Video{ExpiresAt: 40}}.Expires().Unix())
	assert.EqualValues(t, 10, inwista.ExportCompleted{Files: files, Video: inwista.Video{ExpiresAt: 10}}.Expires().Unix())
	assert.Zero(t, inwista.ExportCompleted{}.Expires())
}

func Example() {
	e, err := event.Inwista.Parse([]byte(`{
		"event": "transcript.completed", "id": "evt_5d02c6f1a97be3408c1d",
		"timestamp": 1790000000, "workspaceId": "ws_north",
		"project": {"id": "p7", "name": "Episode 3"},
		"files": [{"format": "srt", "url": "https://files.example.com/a", "expiresAt": 1790086400}]
	}`))
	if err != nil {
		log.Fatal(err)
	}
	var transcript inwista.TranscriptCompleted
	if err := json.Unmarshal(e.Data, &transcript); err != nil {
		log.Fatal(err)
	}
	for _, file := range transcript.Files {
		fmt.Println(transcript.Project.Name, file.Format, "expired:", file.Expired(e.Time.Add(time.Hour)))
	}
	// Output: Episode 3 srt expired: false
}
