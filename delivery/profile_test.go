package delivery_test

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
)

// Virtual time starts at midnight on 1 January 2000, which is Unix time 946684800.
func TestRequestsAreAsEachContractSays(t *testing.T) {
	const data = `{"z":1.50,"a":"x&y"}`
	for name, want := range map[string]struct {
		id, body string
		headers  func(id, body, secret string) map[string]string
	}{
		"Inwista": {
			`^evt_[0-9a-f]{20}$`,
			`{"event":"order.paid","id":"%[1]s","timestamp":946684800,"workspaceId":"acme","z":1.50,"a":"x&y"}`,
			func(id, body, secret string) map[string]string {
				return map[string]string{
					"X-Inwista-Signature": fmt.Sprintf("sha256=%x", mac([]byte(secret), body)),
					"X-Inwista-Event":     "order.paid", "X-Inwista-Delivery": id, "User-Agent": "sealpost",
				}
			},
		},
		"Kennmarq": {
			`^evt_[0-9A-Za-z]{22}$`,
			`{"created":946684800,"data":` + data + `,"id":"%[1]s","livemode":true,"object":"event","type":"order.paid"}`,
			func(id, body, secret string) map[string]string {
				return map[string]string{
					"Kennmarq-Signature": fmt.Sprintf("t=946684800,v1=%x", mac([]byte(secret), "946684800."+body)),
					"Kennmarq-Event-Id":  id, "Kennmarq-Event-Type": "order.paid", "User-Agent": "Kennmarq-Webhooks/1",
				}
			},
		},
		"Standard": {
			`^msg_[0-9A-Za-z]+$`,
			`{"type":"order.paid","timestamp":"2000-01-01T00:00:00Z","data":` + data + `}%.0s`,
			func(id, body, secret string) map[string]string {
				key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
				return map[string]string{
					"Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(mac(key, id+".946684800."+body)),
					"Webhook-Id":        id, "Webhook-Timestamp": "946684800", "User-Agent": "sealpost",
				}
			},
		},
	} {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{Profile: profiles[name]()})
			r.add("a", spec{})
			id := r.publish(message{Data: json.RawMessage(data)})
			pass(0)

			got, body := r.wire.last("a"), fmt.Sprintf(want.body, id)
			assert.Regexp(t, want.id, id)
			assert.Equal(t, http.MethodPost, got.Method)
			assert.Equal(t, urlOf("a"), got.URL.String())
			assert.Equal(t, body, string(got.body))
			header := http.Header{"Content-Type": {"application/json"}}
			for name, value := range want.headers(id, body, r.secrets["a"]) {
				header.Set(name, value)
			}
			assert.Equal(t, header, got.Header)
		})
	}
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

var schedules = map[string]struct {
	timeout time.Duration
	jitter  float64
	waits   []time.Duration
}{
	"Inwista":  {10 * time.Second, 0, []time.Duration{10 * time.Second, 30 * time.Second}},
	"Kennmarq": {10 * time.Second, 0, []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, day}},
	"Standard": {15 * time.Second, 0.1, []time.Duration{
		5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 14 * time.Hour, 20 * time.Hour, day,
	}},
}

func TestWaitsFollowTheScheduleFromTheEndOfEachAttempt(t *testing.T) {
	const answering = 3 * time.Second
	for name, want := range schedules {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{Profile: profiles[name]()})
			r.add("a", spec{})
			r.wire.on("a", after(answering, status(500)))
			id := r.publish(message{})
			pass(4 * day)

			assert.Equal(t, fmt.Sprintf("failed (exhausted) after %d", len(want.waits)+1), r.status(id))
			gaps, jittered := r.wire.gaps("a"), false
			require.Len(t, gaps, len(want.waits))
			for i, wait := range want.waits {
				assert.InDelta(t, wait, gaps[i]-answering, want.jitter*float64(wait))
				jittered = jittered || gaps[i]-answering != wait
			}
			assert.Equal(t, want.jitter > 0, jittered)

			first := r.wire.at("a")[0]
			for _, a := range r.wire.at("a") {
				assert.Equal(t, first.body, a.body)
				assert.Equal(t, id, a.Header.Get(cmp.Or(r.profile.IDHeader, "Webhook-Id")))
				assert.True(t, r.signed(a, r.secrets["a"]), "each attempt is signed afresh")
			}
			assert.Len(t, r.noticed(delivery.AttemptMade), len(want.waits)+1)
			assert.Len(t, r.noticed(delivery.DeliveryFailed), 1)
		})
	}
}

func TestSuccessIsA2xxInTime(t *testing.T) {
	for name, want := range schedules {
		virtual(t, name, func(t *testing.T) {
			s := newPost(t, delivery.SenderConfig{Profile: profiles[name]()})
			assert.Equal(t, delivery.Succeeded, s.try(after(want.timeout-time.Millisecond, status(200))).State)

			late := s.try(after(want.timeout+time.Millisecond, status(200)))
			assert.Equal(t, delivery.Pending, late.State)
			assert.Equal(t, delivery.OutcomeTimeout, late.Attempt.Outcome)
			assert.Equal(t, want.timeout, late.Attempt.Duration)
		})
	}
}

func TestEveryStatusIsJudgedAsTheContractSays(t *testing.T) {
	for name, final := range map[string]func(int) bool{
		"Inwista":  func(code int) bool { return code/100 == 4 && code != 408 && code != 429 },
		"Kennmarq": func(int) bool { return false },
		"Standard": func(code int) bool { return code == 410 },
	} {
		s := newPost(t, delivery.SenderConfig{Profile: profiles[name]()})
		for code := 200; code < 600; code++ {
			state, reason := delivery.Pending, delivery.Reason("")
			if code < 300 {
				state = delivery.Succeeded
			} else if final(code) {
				state, reason = delivery.Failed, delivery.ReasonRefused
			}
			v := s.try(status(code))
			assert.Equal(t, []any{code, state, reason, name == "Standard" && code == 410},
				[]any{v.Attempt.Status, v.State, v.Reason, v.Pause}, name)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	standard := delivery.Standard()
	standard.Retry = retry.Schedule(time.Minute)
	for name, c := range map[string]struct {
		profile delivery.Profile
		header  string
		wait    time.Duration
	}{
		"is ignored by Inwista":    {delivery.Inwista(), "3600", 10 * time.Second},
		"is ignored by Kennmarq":   {delivery.Kennmarq(), "3600", time.Minute},
		"is read as seconds":       {standard, "3600", time.Hour},
		"is read as a date":        {standard, "Sat, 01 Jan 2000 02:00:00 GMT", 2 * time.Hour},
		"is capped at a day":       {standard, "99999999999999999999", day},
		"never shortens a wait":    {standard, "1", time.Minute},
		"is ignored if it is past": {standard, "Fri, 31 Dec 1999 02:00:00 GMT", time.Minute},
		"is ignored if unreadable": {standard, "soon", time.Minute},
	} {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{Profile: c.profile})
			r.add("a", spec{})
			r.wire.on("a", status(429, "Retry-After", c.header), status(200))
			r.publish(message{})
			pass(day)
			assert.Equal(t, []time.Duration{c.wait}, r.wire.gaps("a"))
		})
	}
	virtual(t, "adds no attempt", func(t *testing.T) {
		r := running(t, delivery.Config{Profile: standard})
		r.add("a", spec{})
		r.wire.on("a", status(429, "Retry-After", "60"))
		id := r.publish(message{})
		pass(time.Hour)
		assert.Equal(t, "failed (exhausted) after 2", r.status(id))
	})
}

func TestInwistaPausesAfterTenFailedDeliveriesInARow(t *testing.T) {
	setUp := func(t *testing.T) (r *rig, ep string, deliver func(n, code int)) {
		r = running(t, delivery.Config{Profile: delivery.Inwista()})
		return r, r.add("a", spec{}), func(n, code int) {
			r.wire.on("a", status(code))
			r.flood(r.acme, n)
			pass(time.Minute)
		}
	}
	virtual(t, "whether exhausted or refused", func(t *testing.T) {
		r, ep, deliver := setUp(t)
		deliver(5, 500)
		deliver(4, 404)
		assert.False(t, r.endpoint(ep).Paused, "19 failed attempts are 9 failed deliveries")
		deliver(1, 404)
		assert.True(t, r.endpoint(ep).Paused)
		assert.Equal(t, "10 deliveries in a row failed", r.endpoint(ep).PauseReason)
	})
	virtual(t, "a success resets the count", func(t *testing.T) {
		r, ep, deliver := setUp(t)
		deliver(9, 404)
		deliver(1, 200)
		deliver(9, 404)
		assert.False(t, r.endpoint(ep).Paused)
	})
	virtual(t, "so does Resume", func(t *testing.T) {
		r, ep, deliver := setUp(t)
		deliver(10, 404)
		require.NoError(t, r.acme.Resume(r.ctx, ep))
		deliver(9, 404)
		assert.False(t, r.endpoint(ep).Paused)
		assert.Empty(t, r.endpoint(ep).PauseReason)
	})
	virtual(t, "and it is announced once", func(t *testing.T) {
		r, ep, deliver := setUp(t)
		deliver(100, 404)
		require.NoError(t, r.acme.Pause(r.ctx, ep, "again"))
		assert.Equal(t, []delivery.Notice{{
			Kind: delivery.EndpointPaused, Name: "default", Tenant: "acme", EndpointID: ep, Reason: "10 deliveries in a row failed",
		}}, r.noticed(delivery.EndpointPaused))
		assert.Equal(t, 1, strings.Count(r.log.String(), "endpoint paused"))
		assert.Greater(t, r.count(delivery.Pending), 80, "the rest wait")
	})
}

func TestKennmarqNeverPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{Profile: delivery.Kennmarq()})
		ep := r.add("a", spec{})
		r.wire.on("a", status(410))
		for range 3 {
			r.flood(r.acme, 5)
			pass(2 * day)
		}
		assert.Equal(t, 15, r.count(delivery.Failed))
		assert.False(t, r.endpoint(ep).Paused)
	})
}

func TestStandardPauses(t *testing.T) {
	virtual(t, "at a 410, which is final", func(t *testing.T) {
		r := running(t, delivery.Config{Profile: delivery.Standard()})
		ep := r.add("a", spec{})
		r.wire.on("a", status(410))
		id := r.publish(message{})
		pass(time.Hour)
		assert.Equal(t, "failed (refused) after 1", r.status(id))
		assert.Equal(t, "the receiver answered 410", r.endpoint(ep).PauseReason)
	})
	virtual(t, "after five days of only failures", func(t *testing.T) {
		r := running(t, delivery.Config{Profile: delivery.Standard()})
		ep := r.add("a", spec{})
		r.wire.on("a", status(500), status(200), status(500))
		r.publish(message{})
		pass(day) // the success has started the five days afresh
		r.publish(message{})
		pass(5*day - time.Second)
		r.publish(message{})
		pass(time.Second)
		assert.False(t, r.endpoint(ep).Paused)
		r.publish(message{})
		pass(0)
		assert.Equal(t, "every attempt has failed since 2000-01-02 00:00 UTC", r.endpoint(ep).PauseReason)
	})
}

func TestOnlyKennmarqInsistsOnPort443(t *testing.T) {
	for name, profile := range profiles {
		r := idle(t, delivery.Config{Profile: profile()})
		r.add("a", spec{URL: "https://a.test:443/"})
		err := third(r.acme.AddEndpoint(r.ctx, spec{URL: "https://a.test:8443/"}))
		if name == "Kennmarq" {
			refused(t, err, "URL", "443")
		} else {
			assert.NoError(t, err)
		}
	}
}

func TestTheTestEvent(t *testing.T) {
	for name, want := range map[string]struct{ eventType, member string }{
		"Inwista": {"webhook.test", "project"}, "Kennmarq": {"ping", "message"}, "Standard": {"webhook.test", "message"},
	} {
		virtual(t, name+" reaches the one endpoint, paused and unsubscribed", func(t *testing.T) {
			r := idle(t, delivery.Config{Profile: profiles[name]()})
			ep := r.add("a", spec{Types: []string{}})
			r.add("b", spec{})
			require.NoError(t, r.acme.Pause(r.ctx, ep, ""))
			attempt, err := r.acme.SendTest(r.ctx, ep)
			require.NoError(t, err)
			r.start()
			pass(time.Hour)

			assert.Equal(t, delivery.OutcomeSuccess, attempt.Outcome)
			require.Len(t, r.wire.at("*"), 1)
			assert.True(t, r.signed(r.wire.last("a"), r.secrets["a"]))
			ev, err := r.profile.Envelope.Parse(r.wire.last("a").body)
			require.NoError(t, err)
			var data map[string]any
			require.NoError(t, json.Unmarshal(ev.Data, &data))
			assert.Equal(t, want.eventType, ev.Type)
			assert.Equal(t, []string{want.member}, slices.Collect(maps.Keys(data)))
			assert.True(t, r.endpoint(ep).Paused)
		})
	}
	virtual(t, "takes the endpoint's mode", func(t *testing.T) {
		r := idle(t, delivery.Config{})
		for _, sandbox := range []bool{true, false} {
			require.NoError(t, second(r.acme.SendTest(r.ctx, r.add("a", spec{Sandbox: sandbox}))))
			assert.Contains(t, string(r.wire.last("a").body), `"livemode":`+strconv.FormatBool(!sandbox))
		}
	})
	eachProfile(t, func(t *testing.T, p delivery.Profile) {
		r := running(t, delivery.Config{Profile: p})
		ep := r.add("a", spec{})
		for _, code := range slices.Repeat([]int{500, 410}, 6) {
			r.wire.on("a", says(code, "no"))
			attempt, err := r.acme.SendTest(r.ctx, ep)
			require.NoError(t, err, "a refusal is no error")
			assert.Equal(t, code, attempt.Status)
			assert.Equal(t, "no", string(attempt.Response))
		}
		n, err := r.acme.Recover(r.ctx, "", time.Time{})
		require.NoError(t, err)
		assert.Zero(t, n)
		pass(2 * time.Hour)

		logged := r.list(delivery.Filter{State: delivery.Failed})
		require.Len(t, logged, 12)
		assert.True(t, logged[0].Test)
		refused(t, r.acme.Retry(r.ctx, logged[0].ID), "delivery", "never retried")
		assert.Len(t, r.wire.at("a"), 12)
		assert.False(t, r.endpoint(ep).Paused)
		assert.Equal(t, 410, r.endpoint(ep).Last.Status)
		assert.Len(t, r.noticed(delivery.AttemptMade), 12)
		assert.Empty(t, r.noticed(delivery.DeliveryFailed))
	})
}

func TestInwistaRefusesDataThatItCannotFlatten(t *testing.T) {
	r := idle(t, delivery.Config{Profile: delivery.Inwista()})
	r.add("a", spec{})
	for data, problem := range map[string]string{
		`[1]`: "object", `"text"`: "object", `null`: "object",
		`{"event":1}`: `"event"`, `{"id":1}`: `"id"`, `{"timestamp":1}`: `"timestamp"`, `{"workspaceId":1}`: `"workspaceId"`,
	} {
		refused(t, second(r.acme.Publish(r.ctx, message{Type: "a", Data: []byte(data)})), "Data", problem)
	}
	assert.Empty(t, r.list(delivery.Filter{}))
}

func TestAHostCanChangeItsCopyOfAProfile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := delivery.Kennmarq()
		p.Scheme, p.Envelope = signer.Stripe.WithHeader("Acme-Signature"), event.Bare
		p.IDHeader, p.TypeHeader, p.Headers["User-Agent"] = "Acme-Id", "", "Acme/2"
		p.Retry, p.AllowOverlap = retry.Schedule(time.Second), true
		r := running(t, delivery.Config{Profile: p})
		p.Headers["User-Agent"], p.Ports[0] = "too late", 1
		r.acme.Profile().Ports[0] = 1

		ep := r.add("a", spec{})
		rotated := r.rotate(ep, time.Hour)
		r.wire.on("a", status(500))
		const body = "{\r\n  \"b\": 1e3, \"a\": \"\\u00e4\"\r\n}\n"
		id := r.publish(message{Data: []byte(body)})
		pass(time.Minute)

		got := r.wire.last("a")
		assert.Equal(t, body, string(got.body))
		assert.ElementsMatch(t, []string{"Acme-Signature", "Acme-Id", "User-Agent", "Content-Type"}, slices.Collect(maps.Keys(got.Header)))
		assert.Equal(t, "Acme/2", got.UserAgent())
		assert.True(t, r.signed(got, r.secrets["a"]))
		assert.True(t, r.signed(got, rotated))
		assert.Equal(t, "failed (exhausted) after 2", r.status(id))
		assert.Equal(t, "Kennmarq-Webhooks/1", delivery.Kennmarq().Headers["User-Agent"])
	})
}
