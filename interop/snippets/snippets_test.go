package snippets

import (
	"bufio"
	"bytes"
	"context"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/portal"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
)

// A language says how to put a snippet behind a web server from testdata.
type language struct {
	name, snippet, server string
	build, run            []string
}

// These are in the order that the portal and the manual show them.
var languages = []language{
	{name: "Node", snippet: "webhook.mjs", server: "server.mjs", run: []string{"node", "server.mjs"}},
	{name: "Python", snippet: "webhook.py", server: "server.py", run: []string{"python3", "server.py"}},
	{name: "Go", snippet: "webhook/webhook.go", server: "server.go", build: []string{"go", "build", "-trimpath", "-buildvcs=false", "."}, run: []string{"./receiver"}},
}

func submatches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

// fromPortal returns the snippets as a customer would copy them from a page.
func fromPortal(t *testing.T, profile delivery.Profile) []string {
	d, err := delivery.New(delivery.Config{Store: memstore.New(), Profile: profile})
	require.NoError(t, err)
	w := httptest.NewRecorder()
	portal.New(func(*http.Request) (*delivery.Tenant, error) { return d.Tenant("acme"), nil }).
		ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/guide", nil))
	snippets := submatches(`(?s)<pre id="snippet-\d"[^>]*>(.*?)</pre>`, w.Body.String())
	require.Len(t, snippets, len(languages))
	for i := range snippets {
		snippets[i] = html.UnescapeString(snippets[i])
	}
	return snippets
}

func TestTheManualShowsThePortalsSnippets(t *testing.T) {
	manual, err := os.ReadFile("../../docs/customers.md")
	require.NoError(t, err)
	var want []string
	for _, profile := range []delivery.Profile{delivery.Standard(), delivery.Kennmarq(), delivery.Inwista()} {
		want = append(want, fromPortal(t, profile)...)
	}
	assert.Equal(t, want, submatches("(?s)```(?:js|python|go)\n(.*?)```", string(manual)))
}

func TestSnippetsAcceptRealDeliveriesAndNothingElse(t *testing.T) {
	under := func(p delivery.Profile, scheme signer.Scheme) delivery.Profile {
		p.Scheme = scheme
		return p
	}
	for name, profile := range map[string]delivery.Profile{
		"standard":         delivery.Standard(),
		"kennmarq":         delivery.Kennmarq(),
		"inwista":          delivery.Inwista(),
		"svix":             under(delivery.Standard(), signer.Svix),
		"stripe, renamed":  under(delivery.Kennmarq(), signer.Stripe.WithHeader("Acme-Signature")),
		"inwista, renamed": under(delivery.Inwista(), signer.Inwista.WithHeader("X-Acme-Signature")),
	} {
		profile.AllowOverlap, profile.Retry, profile.Timeout = profile.Scheme.Overlaps(), retry.Schedule(), time.Minute
		for i, code := range fromPortal(t, profile) {
			t.Run(name+"/"+languages[i].name, func(t *testing.T) { exercise(t, profile, start(t, languages[i], code)) })
		}
	}
}

// A receiver is a snippet, running. It reads its secret from a file each time.
type receiver struct {
	t        *testing.T
	dir, url string
}

func (rc receiver) write(name, content string) {
	path := filepath.Join(rc.dir, name)
	require.NoError(rc.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(rc.t, os.WriteFile(path, []byte(content), 0o600))
}

func start(t *testing.T, lang language, code string) receiver {
	rc := receiver{t: t, dir: t.TempDir()}
	server, err := os.ReadFile(filepath.Join("testdata", lang.server))
	require.NoError(t, err)
	rc.write(lang.server, string(server))
	rc.write(lang.snippet, code)
	command := func(args []string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Stderr = rc.dir, os.Stderr
		return cmd
	}
	if lang.build != nil {
		rc.write("go.mod", "module receiver\n\ngo 1.21\n") // which requires nothing
		require.NoError(t, command(lang.build).Run())
	} else if _, err := exec.LookPath(lang.run[0]); err != nil {
		require.Empty(t, os.Getenv("SEALPOST_TEST_REQUIRE"), err)
		t.Skipf("needs %s on PATH", lang.run[0])
	}

	cmd := command(lang.run)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end kills it
	port, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	rc.url = "http://127.0.0.1:" + strings.TrimSpace(port)
	return rc
}

type request struct {
	header http.Header
	body   []byte
}

// accepts also requires that a refusal is a 401, and not a crash.
func (rc receiver) accepts(secret string, req request) bool {
	rc.t.Helper()
	rc.write("secret", secret)
	r, err := http.NewRequestWithContext(rc.t.Context(), http.MethodPost, rc.url, bytes.NewReader(req.body))
	require.NoError(rc.t, err)
	r.Header, r.Close = req.header, true
	res, err := http.DefaultClient.Do(r)
	require.NoError(rc.t, err)
	defer res.Body.Close()
	require.Contains(rc.t, []int{http.StatusNoContent, http.StatusUnauthorized}, res.StatusCode)
	return res.StatusCode == http.StatusNoContent
}

// A tap keeps the last request that passed through it.
type tap struct {
	next http.RoundTripper
	last request
}

func (tp *tap) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	tp.last = request{r.Header.Clone(), body}
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	return tp.next.RoundTrip(r)
}

func exercise(t *testing.T, profile delivery.Profile, rc receiver) {
	wire, attempts := &tap{}, make(chan delivery.Attempt, 1)
	d, err := delivery.New(delivery.Config{
		Store: memstore.New(), Profile: profile, InsecureAllowLocal: true, Logger: slog.New(slog.DiscardHandler),
		WrapTransport: func(next http.RoundTripper) http.RoundTripper { wire.next = next; return wire },
		Observe: func(_ context.Context, n delivery.Notice) {
			if n.Kind == delivery.AttemptMade {
				attempts <- n.Delivery.Last
			}
		},
	})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, d.Run(t.Context())) })
	t.Cleanup(running.Wait)

	tenant, scheme := d.Tenant("acme"), profile.Scheme
	ep, secret, err := tenant.AddEndpoint(t.Context(), delivery.EndpointSpec{URL: rc.url})
	require.NoError(t, err)
	deliver := func(secret string) int {
		rc.write("secret", secret)
		_, err := tenant.Publish(t.Context(), delivery.Message{Type: "invoice.paid", Data: []byte(`{"name":"Kesäilta – <3 & 🎬","amount":1.50}`)})
		require.NoError(t, err)
		return (<-attempts).Status
	}

	require.Equal(t, http.StatusNoContent, deliver(secret))
	genuine := wire.last
	assert.True(t, rc.accepts(secret, genuine))
	assert.False(t, rc.accepts(signer.NewSecret(), genuine), "another secret")
	assert.False(t, rc.accepts("", genuine), "no secret")
	assert.False(t, rc.accepts(secret, request{genuine.header, bytes.Replace(genuine.body, []byte("1.50"), []byte("1.5"), 1)}), "a changed body")
	for _, name := range scheme.Headers() {
		value := genuine.header.Get(name)
		for _, tampered := range [][]string{
			nil, {""}, {value[:len(value)-1]}, {value + "0"}, {strings.Replace(value, "t=1", "t=01", 1) + "é"},
			{"t=,v1="}, {"NaN"}, {strings.Repeat("9", 5000)},
		} {
			header := genuine.header.Clone()
			header[name] = tampered
			assert.False(t, rc.accepts(secret, request{header, genuine.body}), "%s: %.80q", name, tampered)
		}
	}

	s, err := signer.New(scheme, secret)
	require.NoError(t, err)
	for skew, fresh := range map[time.Duration]bool{-7 * time.Minute: false, -3 * time.Minute: true, 3 * time.Minute: true, 7 * time.Minute: false} {
		header := http.Header{}
		require.NoError(t, s.Sign(header, signer.Message{ID: "msg_1", Time: time.Now().Add(skew), Body: genuine.body}))
		assert.Equal(t, fresh || !scheme.Timed(), rc.accepts(secret, request{header, genuine.body}), "signed at now + %v", skew)
	}

	if profile.AllowOverlap {
		overlapping, err := tenant.RotateSecret(t.Context(), ep.ID, time.Hour)
		require.NoError(t, err)
		assert.Equal(t, http.StatusNoContent, deliver(secret), "the old secret, during an overlap")
		assert.Equal(t, http.StatusNoContent, deliver(overlapping), "the new secret, during an overlap")
		assert.Equal(t, http.StatusUnauthorized, deliver(signer.NewSecret()))
	}
	rotated, err := tenant.RotateSecret(t.Context(), ep.ID, 0)
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, deliver(secret))
	assert.Equal(t, http.StatusNoContent, deliver(rotated))
}
