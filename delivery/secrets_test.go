package delivery_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
)

// signing says which of the secrets sign an event that is sent now.
func (r *rig) signing(secrets ...string) (signs []bool) {
	r.publish(message{})
	pass(0)
	for _, secret := range secrets {
		signs = append(signs, r.signed(r.wire.last("a"), secret))
	}
	return signs
}

func TestRotatingWithNoOverlapKillsTheOldSecretAtOnce(t *testing.T) {
	eachProfile(t, func(t *testing.T, p delivery.Profile) {
		r := running(t, delivery.Config{Profile: p})
		ep := r.add("a", spec{})
		assert.Equal(t, []bool{true}, r.signing(r.secrets["a"]))
		rotated := r.rotate(ep, 0)
		assert.True(t, strings.HasPrefix(rotated, "whsec_"))
		assert.Equal(t, []bool{false, true}, r.signing(r.secrets["a"], rotated))
	})
}

func TestAnOverlap(t *testing.T) {
	for _, name := range []string{"Inwista", "Kennmarq"} {
		virtual(t, "is refused by "+name, func(t *testing.T) {
			r := running(t, delivery.Config{Profile: profiles[name]()})
			refused(t, second(r.acme.RotateSecret(r.ctx, r.add("a", spec{}), time.Hour)), "overlap", "not allowed")
			assert.Equal(t, []bool{true}, r.signing(r.secrets["a"]))
		})
	}
	setUp := func(t *testing.T) (r *rig, ep, first string) {
		r = running(t, delivery.Config{Profile: delivery.Standard()})
		ep = r.add("a", spec{})
		return r, ep, r.secrets["a"]
	}
	virtual(t, "sends both signatures until it ends", func(t *testing.T) {
		r, ep, old := setUp(t)
		rotated := r.rotate(ep, time.Hour)
		assert.Equal(t, time.Hour, time.Until(r.endpoint(ep).OverlapEnds))
		pass(time.Hour - time.Second)
		assert.Equal(t, []bool{true, true}, r.signing(old, rotated))
		pass(time.Second)
		assert.Equal(t, []bool{false, true}, r.signing(old, rotated))
		assert.Zero(t, r.endpoint(ep).OverlapEnds)
	})
	virtual(t, "is not lengthened by a second one", func(t *testing.T) {
		r, ep, a := setUp(t)
		b, c := r.rotate(ep, time.Hour), r.rotate(ep, 2*time.Hour)
		assert.Equal(t, []bool{true, true, true}, r.signing(a, b, c))
		pass(time.Hour)
		assert.Equal(t, []bool{false, true, true}, r.signing(a, b, c))
		pass(time.Hour)
		assert.Equal(t, []bool{false, false, true}, r.signing(a, b, c))
	})
	virtual(t, "is shortened by a second one", func(t *testing.T) {
		r, ep, a := setUp(t)
		b, c := r.rotate(ep, day), r.rotate(ep, time.Hour)
		pass(time.Hour)
		assert.Equal(t, []bool{false, false, true}, r.signing(a, b, c))
	})
	virtual(t, "holds eight secrets, which a rotation without one all kills", func(t *testing.T) {
		r, ep, first := setUp(t)
		secrets := []string{first}
		for range 7 {
			secrets = append(secrets, r.rotate(ep, day))
		}
		refused(t, second(r.acme.RotateSecret(r.ctx, ep, day)), "overlap", "limit")
		refused(t, second(r.acme.RotateSecret(r.ctx, ep, -1)), "overlap", "negative")
		assert.NotContains(t, r.signing(secrets...), false)
		last := r.rotate(ep, 0)
		assert.NotContains(t, r.signing(secrets...), true)
		assert.Equal(t, []bool{true}, r.signing(last))
	})
}

// keys makes one key from each letter.
func keys(t *testing.T, letters string) (keys []delivery.EncryptionKey) {
	for _, letter := range []byte(letters) {
		key, err := delivery.ParseEncryptionKey(base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{letter}, 32)))
		require.NoError(t, err)
		keys = append(keys, key)
	}
	return keys
}

func TestParseEncryptionKey(t *testing.T) {
	text := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{'a'}, 32))
	store := memstore.New()
	idle(t, delivery.Config{Store: store, EncryptionKeys: keys(t, "a")}).add("a", spec{})
	for _, typed := range []string{" " + text + "\r\n", strings.TrimRight(text, "=")} {
		key, err := delivery.ParseEncryptionKey(typed)
		require.NoError(t, err)
		assert.NoError(t, idle(t, delivery.Config{Store: store, EncryptionKeys: []delivery.EncryptionKey{key}}).Health(t.Context()))
	}
	for _, bad := range []string{"", "a password", text[:24], strings.Repeat("ab", 32)} {
		refused(t, second(delivery.ParseEncryptionKey(bad)), "EncryptionKey", "openssl rand -base64 32")
	}
}

func TestAKeyKeepsSecretsAndHeadersOutOfTheStore(t *testing.T) {
	const token = "Bearer 0123456789"
	for letters, visible := range map[string]bool{"": true, "a": false} {
		store := memstore.New()
		r := idle(t, delivery.Config{Store: store, Profile: delivery.Standard(), EncryptionKeys: keys(t, letters)})
		ep := r.add("a", spec{Headers: map[string]string{"Authorization": token}})
		rotated := r.rotate(ep, time.Hour)
		records, err := store.Endpoints(r.ctx, "default", delivery.EndpointQuery{})
		require.NoError(t, err)
		stored := string(records[0].Settings) + string(records[0].Lane.Notes)
		for _, secret := range []string{r.secrets["a"], rotated, token} {
			found := strings.Contains(stored, secret) || strings.Contains(stored, base64.StdEncoding.EncodeToString([]byte(secret)))
			assert.Equal(t, visible, found)
		}
		require.NoError(t, second(r.acme.SendTest(r.ctx, ep)))
		assert.True(t, r.signed(r.wire.last("a"), rotated))
		assert.Equal(t, token, r.wire.last("a").Header.Get("Authorization"))
	}
}

func TestAnEncryptedSecretOpensForNoOtherTenant(t *testing.T) {
	store := memstore.New()
	r := idle(t, delivery.Config{Store: store, EncryptionKeys: keys(t, "a")})
	ep := r.add("a", spec{})
	records, err := store.Endpoints(r.ctx, "default", delivery.EndpointQuery{})
	require.NoError(t, err)
	records[0].Tenant = "other"
	require.NoError(t, store.AddEndpoint(r.ctx, "default", records[0], 1))
	assert.ErrorIs(t, second(r.Tenant("other").SendTest(r.ctx, ep)), delivery.ErrWrongEncryptionKey)
}

func TestAWrongKeyIsAClearErrorAndUsesNoAttempt(t *testing.T) {
	for name, letters := range map[string]string{"another key": "b", "no key": ""} {
		virtual(t, name, func(t *testing.T) {
			store := memstore.New()
			right := idle(t, delivery.Config{Store: store, EncryptionKeys: keys(t, "a")})
			ep := right.add("a", spec{})
			wrong := running(t, delivery.Config{Store: store, EncryptionKeys: keys(t, letters)})
			assert.ErrorIs(t, wrong.Health(t.Context()), delivery.ErrWrongEncryptionKey, "before any event")
			wrong.add("b", spec{Types: []string{"b"}})
			id := wrong.publish(message{})
			wrong.publish(message{Type: "b"})
			pass(10 * time.Minute)

			assert.Equal(t, "pending after 0", wrong.status(id))
			assert.Empty(t, wrong.wire.at("a"))
			assert.Len(t, wrong.wire.at("b"), 1, "what opens is sent")
			assert.Empty(t, wrong.noticed(delivery.EndpointPaused))
			assert.ErrorIs(t, wrong.Health(t.Context()), delivery.ErrWrongEncryptionKey)
			assert.ErrorIs(t, second(wrong.acme.SendTest(t.Context(), ep)), delivery.ErrWrongEncryptionKey)
			assert.Contains(t, wrong.log.String(), "Config.EncryptionKeys")

			wrong.stop()
			right.start()
			pass(5 * time.Second)
			assert.Equal(t, "succeeded after 1", right.status(id))
		})
	}
}

func TestReencryptMovesEveryEndpointToTheFirstKey(t *testing.T) {
	store := memstore.New()
	with := func(letters string) *rig {
		return idle(t, delivery.Config{Store: store, Profile: delivery.Standard(), EncryptionKeys: keys(t, letters)})
	}
	plain, old, lost := with(""), with("a"), with("x")
	s := spec{Headers: map[string]string{"X-Key": "1", "X-Empty": ""}}
	lostID := lost.addTo(lost.Tenant("aaa"), "lost", s)
	plainID, oldID := plain.add("plain", s), old.add("old", s)
	rotated := old.rotate(oldID, time.Hour)

	refused(t, plain.Reencrypt(t.Context()), "Config.EncryptionKeys", "empty")
	err := with("ba").Reencrypt(t.Context())
	assert.ErrorIs(t, err, delivery.ErrWrongEncryptionKey)
	assert.ErrorContains(t, err, lostID)

	r := with("b")
	for _, ep := range []string{plainID, oldID} {
		require.NoError(t, second(r.acme.SendTest(r.ctx, ep)), "the one that no key opens stopped no other")
		assert.Equal(t, "1", r.wire.last("*").Header.Get("X-Key"))
		assert.ErrorIs(t, second(old.acme.SendTest(r.ctx, ep)), delivery.ErrWrongEncryptionKey)
	}
	assert.True(t, r.signed(r.wire.last("plain"), plain.secrets["plain"]))
	assert.True(t, r.signed(r.wire.last("old"), old.secrets["old"]))
	assert.True(t, r.signed(r.wire.last("old"), rotated))
	assert.NoError(t, with("bx").Reencrypt(t.Context()))
}

func TestSecretsAndQueriesAreNeverPrinted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const token = "hunter2hunter2"
		profile := delivery.Standard()
		profile.PauseAfterFailing = time.Second
		config := delivery.Config{
			Store: memstore.New(), Profile: profile,
			Network: delivery.Network{Proxy: "http://me:" + token + "@proxy.test"},
		}
		r := running(t, config)
		s := spec{URL: urlOf("a") + "?token=" + token, Headers: map[string]string{"Authorization": "Bearer " + token}}
		ep := r.add("a", s)
		r.wire.on("a", func(req *http.Request) (*http.Response, error) {
			return nil, &url.Error{Op: "Post", URL: req.URL.String(), Err: fmt.Errorf("sent %v", req.Header["Authorization"])}
		})
		id := r.publish(message{})
		pass(time.Minute)
		require.NotEmpty(t, r.log.String())
		assert.Contains(t, r.endpoint(ep).URL, token, "its owner can read it")
		records, err := config.Store.Endpoints(r.ctx, "default", delivery.EndpointQuery{})
		require.NoError(t, err)

		var out bytes.Buffer
		show := func(v any) {
			fmt.Fprintf(&out, "%v %+v %#v\n", v, v, v)
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		}
		for _, v := range []any{
			r.endpoint(ep), []delivery.Endpoint{r.endpoint(ep)}, r.delivery(id), r.noticed(delivery.AttemptMade), r.log.String(), config.Network,
			third(r.acme.AddEndpoint(r.ctx, spec{URL: "http://a.test/?" + token})),
			third(r.acme.AddEndpoint(r.ctx, spec{URL: urlOf("a"), Headers: map[string]string{"Authorization: " + token: ""}})),
			second(r.acme.ImportEndpoint(r.ctx, "a", "whsec_!"+token, s)),
			second(delivery.ParseEncryptionKey(token)),
			second(delivery.NewSender(delivery.SenderConfig{Profile: profile, Network: delivery.Network{Proxy: "http://me:" + token + "@%"}})),
		} {
			show(v)
			require.NoError(t, json.NewEncoder(&out).Encode(v))
		}
		r.stop()
		for _, v := range []any{
			s, &s, delivery.EndpointChange{URL: &s.URL, Headers: &s.Headers}, delivery.Request{URL: s.URL, Headers: s.Headers},
			config, r.Dispatcher, r.acme, records[0].Settings,
		} {
			show(v)
		}
		assert.NotContains(t, out.String(), token)
		assert.NotContains(t, out.String(), r.secrets["a"])
	})
}
