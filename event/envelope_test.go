package event_test

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
)

var (
	when      = time.Unix(1790000000, 0).UTC()
	wrapping  = map[string]event.Envelope{"Inwista": event.Inwista, "Kennmarq": event.Kennmarq, "Standard": event.Standard}
	envelopes = map[string]event.Envelope{"Inwista": event.Inwista, "Kennmarq": event.Kennmarq, "Standard": event.Standard, "Bare": event.Bare}
)

func with(data string) event.Event {
	return event.Event{ID: "evt_1", Type: "a.b", Time: when, Tenant: "ws", Data: json.RawMessage(data)}
}

func encode(t *testing.T, env event.Envelope, e event.Event) string {
	t.Helper()
	body, err := env.Encode(e)
	require.NoError(t, err)
	return string(body)
}

func parse(t *testing.T, env event.Envelope, body string) event.Event {
	t.Helper()
	e, err := env.Parse([]byte(body))
	require.NoError(t, err)
	return e
}

func TestBodiesMatchTheContractsByteForByte(t *testing.T) {
	for name, c := range map[string]struct {
		env   event.Envelope
		event event.Event
		body  string
	}{
		"Inwista": {
			event.Inwista,
			event.Event{ID: "evt_5d02c6f1a97be3408c1d", Type: "webhook.test", Time: when, Tenant: "ws_north", Data: []byte(`{"project":{"id":"p7"},"files":[]}`)},
			`{"event":"webhook.test","id":"evt_5d02c6f1a97be3408c1d","timestamp":1790000000,"workspaceId":"ws_north","project":{"id":"p7"},"files":[]}`,
		},
		"Inwista without data": {event.Inwista, with(`{}`), `{"event":"a.b","id":"evt_1","timestamp":1790000000,"workspaceId":"ws"}`},
		"Kennmarq": {
			event.Kennmarq,
			event.Event{ID: "evt_3Fh7Kq0ZpX2mVb9LcR5tYw", Type: "ping", Time: when, Data: []byte(`{"message":"Hello"}`)},
			`{"created":1790000000,"data":{"message":"Hello"},"id":"evt_3Fh7Kq0ZpX2mVb9LcR5tYw","livemode":true,"object":"event","type":"ping"}`,
		},
		"Kennmarq in the sandbox": {
			event.Kennmarq,
			event.Event{ID: "evt_1", Type: "ping", Time: when, Sandbox: true, Data: []byte(`null`)},
			`{"created":1790000000,"data":null,"id":"evt_1","livemode":false,"object":"event","type":"ping"}`,
		},
		"Standard": {
			event.Standard,
			event.Event{Type: "invoice.paid", Time: when, Data: []byte(`{"id":"in_1"}`)},
			`{"type":"invoice.paid","timestamp":"2026-09-21T14:13:20Z","data":{"id":"in_1"}}`,
		},
		"Bare": {event.Bare, event.Event{Data: []byte(" [1,\r\n 2.0]\n")}, " [1,\r\n 2.0]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.body, encode(t, c.env, c.event))
			assert.Equal(t, c.event, parse(t, c.env, c.body))
		})
	}
}

func TestDataKeepsItsSpellingAndLosesOnlyWhiteSpace(t *testing.T) {
	const pretty = "\uFEFF{\r\n\t\"z\": 1.50E+3, \"a\": [ 12345678901234567890, -0 ],\n \"s\": \"<a> & \\u00e4 ä \\/ \u2028 \\\\\" }\n"
	const compact = "\"z\":1.50E+3,\"a\":[12345678901234567890,-0],\"s\":\"<a> & \\u00e4 ä \\/ \u2028 \\\\\"}"
	for name, env := range wrapping {
		assert.Contains(t, encode(t, env, with(pretty)), compact, name)
	}
}

func TestEnvelopeTextStaysText(t *testing.T) {
	e := with(`{}`)
	e.ID, e.Type, e.Tenant = `","id":"x`, "<ä>&\\", "a\x00\n"
	body := encode(t, event.Inwista, e)
	assert.Equal(t, `{"event":"<ä>&\\","id":"\",\"id\":\"x","timestamp":1790000000,"workspaceId":"a\u0000\u000a"}`, body)
	assert.Equal(t, e, parse(t, event.Inwista, body))
}

func TestTimeIsSentAsWholeSecondsInUTC(t *testing.T) {
	e := with(`{}`)
	e.Time = when.Add(999 * time.Millisecond).In(time.FixedZone("", 3*60*60))
	for name, env := range wrapping {
		assert.Equal(t, encode(t, env, with(`{}`)), encode(t, env, e), name)
	}
}

func TestZeroTimeMeansNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := with(`{}`)
		e.Time = time.Time{}
		for name, env := range wrapping {
			assert.Equal(t, time.Now().UTC(), parse(t, env, encode(t, env, e)).Time, name)
		}
	})
}

func TestBadJSONIsRefusedWithItsCauseAndOffset(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "is empty",
		" \n":                        "is empty",
		`{"a":1,}`:                   "not valid JSON at offset 7: invalid character '}'",
		`{"a":1} {}`:                 "not valid JSON at offset 8",
		`{"a":`:                      "unexpected end",
		"{\"a\":\"b\nc\"}":           "not valid JSON at offset 7",
		"{\"a\":\"Kes\xe4\"}":        "not valid UTF-8: byte 0xe4 at offset 9",
		"\xff\xfe{\x00}\x00":         "not valid UTF-8: byte 0xff at offset 0",
		strings.Repeat("[", 100_000): "exceeded max depth",
	} {
		for name, env := range envelopes {
			_, err := env.Encode(with(text))
			assert.ErrorContains(t, err, want, name)
			_, err = env.Parse([]byte(text))
			assert.ErrorContains(t, err, want, name)
		}
	}
}

func TestOffsetsCountAByteOrderMark(t *testing.T) {
	_, err := event.Standard.Encode(with("\uFEFF[,]"))
	assert.ErrorContains(t, err, "offset 4")
}

func TestBareRefusesAByteOrderMarkRatherThanChangeTheBytes(t *testing.T) {
	_, err := event.Bare.Encode(with("\uFEFF{}"))
	assert.ErrorContains(t, err, "byte order mark")
}

func TestEncodeRefusesAnIncompleteEvent(t *testing.T) {
	for want, change := range map[string]func(*event.Event){
		"ID is empty":               func(e *event.Event) { e.ID = "" },
		"Type is empty":             func(e *event.Event) { e.Type = "" },
		"Type is not valid UTF-8":   func(e *event.Event) { e.Type = "\xff" },
		"Tenant is not valid UTF-8": func(e *event.Event) { e.Tenant = "\xff" },
		"milliseconds":              func(e *event.Event) { e.Time = time.Unix(when.UnixMilli(), 0) },
	} {
		e := with(`{}`)
		change(&e)
		_, err := event.Inwista.Encode(e)
		assert.ErrorContains(t, err, want)
	}
}

func TestInwistaNeedsAnObject(t *testing.T) {
	for data, want := range map[string]string{`[]`: "an array", ` "x"`: "a string", `1`: "a number", `null`: "null", `true`: "a boolean"} {
		_, err := event.Inwista.Encode(with(data))
		assert.ErrorContains(t, err, "data is "+want)
	}
}

func TestInwistaRefusesItsOwnNamesInTheData(t *testing.T) {
	for data, name := range map[string]string{
		`{"event":1}`:                       "event",
		`{"a":{"b":"}"},"id":1}`:            "id",
		`{"a":"\\", "timestamp" : 1}`:       "timestamp",
		`{"a":[[],{}],"workspaceId":null}`:  "workspaceId",
		`{"\u0069d":1}`:                     "id",
		`{"a":"\"","workspace\u0049d":"x"}`: "workspaceId",
	} {
		_, err := event.Inwista.Encode(with(data))
		assert.ErrorContains(t, err, `member "`+name+`"`, data)
	}
}

func TestInwistaTellsLookalikesFromItsOwnNames(t *testing.T) {
	e := with(`{"ID":"x","Event":"y","TIMESTAMP":"z","project":{"id":1},"list":[{"event":2}],"s":"\",\"id\":3","\\u0069d":4}`)
	assert.Equal(t, e, parse(t, event.Inwista, encode(t, event.Inwista, e)))
}

func TestParseTakesAnyOrderSpacingAndUnknownMembers(t *testing.T) {
	e := parse(t, event.Kennmarq, "\uFEFF\n"+`{ "type" : "new.type", "Type": 1, "extra": [{"id": 2}], "\u0069d": "evt_1", "data": { "n": 1.0 } , "created": null }`)
	assert.Equal(t, event.Event{ID: "evt_1", Type: "new.type", Data: []byte(`{ "n": 1.0 }`)}, e)

	e = parse(t, event.Inwista, `{ "a" : 1 , "id": "evt_1", "b": [ 2 ], "event": "x" }`)
	assert.Equal(t, event.Event{ID: "evt_1", Type: "x", Data: []byte(`{"a" : 1,"b": [ 2 ]}`)}, e)

	assert.Equal(t, `{}`, string(parse(t, event.Standard, `{"type":"x"}`).Data))
}

func TestStandardKeepsAnEventWhoseTimestampItCannotRead(t *testing.T) {
	for timestamp, want := range map[string]time.Time{
		`"2026-09-21T17:13:20.25+03:00"`: when.Add(250 * time.Millisecond),
		`"2026-09-21T14:13:20"`:          {},
		`1790000000000`:                  {},
	} {
		assert.Equal(t, want, parse(t, event.Standard, `{"type":"x","timestamp":`+timestamp+`}`).Time, timestamp)
	}
}

func TestParseNamesWhatIsWrongWithAnEnvelope(t *testing.T) {
	for _, c := range []struct {
		env        event.Envelope
		body, want string
	}{
		{event.Inwista, `[]`, "body is an array"},
		{event.Inwista, `{"type":"ping","id":"1"}`, `no "event"; does the sender use the Inwista envelope?`},
		{event.Inwista, `{"event":"x","ID":"1"}`, `no "id"`},
		{event.Inwista, `{"event":"x","id":""}`, `no "id"`},
		{event.Inwista, `{"event":"x","id":"1","id":"2"}`, `"id" twice`},
		{event.Inwista, `{"event":"x","id":1}`, `"id" is a number`},
		{event.Inwista, `{"event":"x","id":"1","timestamp":"1"}`, "whole Unix seconds"},
		{event.Kennmarq, `{"type":"x","id":"1","created":1790000000000}`, "whole Unix seconds"},
		{event.Kennmarq, `{"type":"x","id":"1","livemode":"false"}`, "true or false"},
		{event.Standard, `{"type":null}`, `no "type"`},
	} {
		e, err := c.env.Parse([]byte(c.body))
		assert.ErrorContains(t, err, c.want, c.body)
		assert.Zero(t, e)
	}
}

func TestResultsShareNoMemoryWithTheInput(t *testing.T) {
	for name, env := range envelopes {
		in := with(`{"a":1}`)
		body, err := env.Encode(in)
		require.NoError(t, err, name)
		assert.Equal(t, `{"a":1}`, string(in.Data), name)
		clear(in.Data)
		out, err := env.Parse(body)
		require.NoError(t, err, name)
		clear(body)
		assert.Equal(t, `{"a":1}`, string(out.Data), name)
	}
}

var kibibyte = with(`{"items":[` + strings.Repeat(`{"id":"item_12345","amount":1250,"name":"Kesäilta"},`, 19) + `null],"paid":true}`)

func TestEncodeAllocatesOnlyTheBody(t *testing.T) {
	for name, env := range envelopes {
		// The least of many runs, since encoding/json sometimes refills a pool.
		least := testing.AllocsPerRun(1, func() { _, _ = env.Encode(kibibyte) })
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, func() { _, _ = env.Encode(kibibyte) }))
		}
		assert.Equal(t, 1.0, least, name)
	}
}

func BenchmarkEncode(b *testing.B) {
	for name, env := range envelopes {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(kibibyte.Data)))
			for b.Loop() {
				if _, err := env.Encode(kibibyte); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkParse(b *testing.B) {
	for name, env := range envelopes {
		b.Run(name, func(b *testing.B) {
			body, err := env.Encode(kibibyte)
			require.NoError(b, err)
			b.ReportAllocs()
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if _, err := env.Parse(body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
