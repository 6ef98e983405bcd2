package event_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
)

var (
	bom          = []byte("\uFEFF")
	inwistaNames = []string{"event", "id", "timestamp", "workspaceId"}
)

// object decodes with encoding/json into a map, which is exact about names.
func object(text []byte) (members map[string]json.RawMessage, ok bool) {
	err := json.Unmarshal(bytes.TrimPrefix(text, bom), &members)
	return members, err == nil && members != nil
}

func text(t *testing.T, raw json.RawMessage) (s string) {
	t.Helper()
	if raw != nil {
		require.NoError(t, json.Unmarshal(raw, &s))
	}
	return s
}

// fuzzParse lets check compare whatever env accepts with encoding/json's reading.
func fuzzParse(f *testing.F, env event.Envelope, check func(*testing.T, event.Event, map[string]json.RawMessage)) {
	f.Add([]byte(`{"event":"a.b","id":"evt_1","timestamp":1790000000,"workspaceId":"w","project":{"id":"p\"}"},"files":[1,{}]}`))
	f.Add([]byte(`{"created":1790000000,"data":{"message":"Hello"},"id":"evt_1","livemode":false,"object":"event","type":"ping"}`))
	f.Add([]byte("\uFEFF" + ` { "typ\u0065" : "a\ud83d" , "timestamp" : "2026-09-21T14:13:20Z" , "data" : -1e3 } `))
	f.Fuzz(func(t *testing.T, body []byte) {
		e, err := env.Parse(body)
		if err != nil {
			require.Zero(t, e)
			return
		}
		members, ok := object(body)
		require.True(t, ok)
		require.NotEmpty(t, e.Type)
		check(t, e, members)
		_, err = env.Encode(e)
		require.NoError(t, err, "what parses can be sent on")
	})
}

func requireData(t *testing.T, e event.Event, members map[string]json.RawMessage) {
	t.Helper()
	want, ok := members["data"]
	if !ok {
		want = []byte("{}")
	}
	require.Equal(t, want, e.Data)
}

func FuzzInwistaParse(f *testing.F) {
	fuzzParse(f, event.Inwista, func(t *testing.T, e event.Event, members map[string]json.RawMessage) {
		require.Equal(t, text(t, members["event"]), e.Type)
		require.Equal(t, text(t, members["id"]), e.ID)
		require.Equal(t, text(t, members["workspaceId"]), e.Tenant)
		for _, name := range inwistaNames {
			delete(members, name)
		}
		data, _ := object(e.Data)
		require.Equal(t, members, data)
	})
}

func FuzzKennmarqParse(f *testing.F) {
	fuzzParse(f, event.Kennmarq, func(t *testing.T, e event.Event, members map[string]json.RawMessage) {
		require.Equal(t, text(t, members["type"]), e.Type)
		require.Equal(t, text(t, members["id"]), e.ID)
		require.Equal(t, string(members["livemode"]) == "false", e.Sandbox)
		requireData(t, e, members)
	})
}

func FuzzStandardParse(f *testing.F) {
	fuzzParse(f, event.Standard, func(t *testing.T, e event.Event, members map[string]json.RawMessage) {
		require.Equal(t, text(t, members["type"]), e.Type)
		requireData(t, e, members)
	})
}

func FuzzBareParse(f *testing.F) {
	f.Add([]byte(` {"a": [1, "ä"]} `))
	f.Add([]byte("\"\xe4\""))
	f.Fuzz(func(t *testing.T, body []byte) {
		e, err := event.Bare.Parse(body)
		require.Equal(t, json.Valid(body) && utf8.Valid(body), err == nil)
		if err == nil {
			require.Equal(t, body, []byte(e.Data))
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("evt_1", "a.b", "ws", uint32(1790000000), false, []byte(`{"a": [1.0, {"id": "\"}"}], "b": "<&>"}`))
	f.Add(`"`, "\\\x00", "", uint32(0), true, []byte(`{"\u0069d":1}`))
	f.Add("ä", "x", "y", uint32(1), true, []byte("\uFEFF[ ]"))
	f.Fuzz(func(t *testing.T, id, typ, tenant string, unix uint32, sandbox bool, data []byte) {
		if id == "" || typ == "" || !utf8.ValidString(id) || !utf8.ValidString(typ) || !utf8.ValidString(tenant) {
			return
		}
		at := time.Unix(int64(unix), 0).UTC()
		var compact bytes.Buffer
		valid := utf8.Valid(data) && json.Compact(&compact, bytes.TrimPrefix(data, bom)) == nil
		members, flat := object(data)
		for _, name := range inwistaNames {
			flat = flat && members[name] == nil
		}

		for _, c := range []struct {
			env  event.Envelope
			ok   bool
			want event.Event
		}{
			{event.Inwista, valid && flat, event.Event{ID: id, Type: typ, Time: at, Tenant: tenant, Data: compact.Bytes()}},
			{event.Kennmarq, valid, event.Event{ID: id, Type: typ, Time: at, Sandbox: sandbox, Data: compact.Bytes()}},
			{event.Standard, valid, event.Event{Type: typ, Time: at, Data: compact.Bytes()}},
		} {
			body, err := c.env.Encode(event.Event{ID: id, Type: typ, Time: at, Tenant: tenant, Sandbox: sandbox, Data: data})
			require.Equal(t, c.ok, err == nil, "%T: %v", c.env, err)
			if c.ok {
				got, err := c.env.Parse(body)
				require.NoError(t, err)
				require.Equal(t, c.want, got)
			}
		}
	})
}
