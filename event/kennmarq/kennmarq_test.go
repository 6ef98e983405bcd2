package kennmarq_test

import (
	"encoding/json"
	"fmt"
	"log"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/kennmarq"
)

func TestPayloadsHaveExactlyTheContractsMembers(t *testing.T) {
	for name, c := range map[string]struct {
		payload   interface{ EventType() string }
		typ, data string
	}{
		"a picture": {
			kennmarq.MarkCompleted{
				MarkID: "m", Mode: kennmarq.ModeCloud, ProjectID: "p", Kind: kennmarq.KindPicture, Format: "image/png",
				Bytes: 5368709120, SHA256: "ab", WatermarkID: "w", Manifest: "urn:x:1", LogIndex: 9007199254740993,
			},
			"mark.completed",
			`{"mark_id":"m","mode":"cloud","project_id":"p","kind":"picture","format":"image/png","bytes":5368709120,"sha256":"ab","watermark_id":"w","manifest":"urn:x:1","log_index":9007199254740993,"safety":null}`,
		},
		"a song": {
			kennmarq.MarkCompleted{Mode: kennmarq.ModeLocal, Kind: kennmarq.KindSong, Safety: []byte(`{"z":1.0}`), Seconds: 1.5, Marks: []byte(`[1]`)},
			"mark.completed",
			`{"mark_id":"","mode":"local","project_id":"","kind":"song","format":"","bytes":0,"sha256":"","watermark_id":"","manifest":"","log_index":0,"safety":{"z":1.0},"seconds":1.5,"marks":[1]}`,
		},
		"a failed job": {
			kennmarq.MarkFailed{MarkID: "m", ProjectID: "p", Kind: kennmarq.KindClip, Error: kennmarq.Failure{Code: "c", Message: "why"}},
			"mark.failed",
			`{"mark_id":"m","project_id":"p","kind":"clip","error":{"code":"c","message":"why"}}`,
		},
		"a job with a blocked frame": {
			kennmarq.MarkFailed{Safety: []byte(`{}`)},
			"mark.failed",
			`{"mark_id":"","project_id":"","kind":"","error":{"code":"","message":""},"safety":{}}`,
		},
		"a blocked picture": {
			kennmarq.CheckBlocked{RequestID: "r", Endpoint: "/e", ProjectID: "p", Policy: []byte(`"strict"`), Reason: "why", Picture: kennmarq.PictureFile},
			"check.blocked",
			`{"request_id":"r","endpoint":"/e","project_id":"p","policy":"strict","reason":"why","picture":"file"}`,
		},
		"a blocked frame": {
			kennmarq.CheckBlocked{Picture: kennmarq.PictureInput, Frame: []byte(`0`)},
			"check.blocked",
			`{"request_id":"","endpoint":"","project_id":"","policy":null,"reason":"","picture":"input","frame":0}`,
		},
		"a ping": {kennmarq.Ping{Message: "Hello"}, "ping", `{"message":"Hello"}`},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.typ, c.payload.EventType())
			data, err := json.Marshal(c.payload)
			require.NoError(t, err)
			assert.Equal(t, c.data, string(data))

			decoded := reflect.New(reflect.TypeOf(c.payload)).Interface()
			require.NoError(t, json.Unmarshal([]byte(`{"added_later":1,`+c.data[1:]), decoded))
			data, err = json.Marshal(decoded)
			require.NoError(t, err)
			assert.Equal(t, c.data, string(data))
		})
	}
}

func Example() {
	e, err := event.Kennmarq.Parse([]byte(`{
		"created": 1790000000, "id": "evt_3Fh7Kq0ZpX2mVb9LcR5tYw", "livemode": true,
		"object": "event", "type": "mark.completed",
		"data": {"mark_id": "mk_1", "kind": "song", "seconds": 187.5}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	if e.Type == kennmarq.TypeMarkCompleted {
		var mark kennmarq.MarkCompleted
		if err := json.Unmarshal(e.Data, &mark); err != nil {
			log.Fatal(err)
		}
		fmt.Println(mark.MarkID, mark.Kind, mark.Seconds)
	}
	// Output: mk_1 song 187.5
}
