package portal_test

import (
	"fmt"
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
	"github.com/sealpost/sealpost/delivery/portal"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/internal/testdb"
	"github.com/sealpost/sealpost/signer"
)

// crawl visits every page that links lead to, all of which must be under base.
func crawl(t *testing.T, h *host, start, base string) (pages []*page) {
	t.Helper()
	seen := map[string]bool{start: true}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		p := h.get(queue[0])
		require.Equal(t, http.StatusOK, p.status, queue[0])
		if !strings.HasPrefix(p.header.Get("Content-Type"), "text/html") {
			continue
		}
		pages = append(pages, p)
		for _, f := range p.find("form") {
			require.True(t, strings.HasPrefix(p.resolve(attr(f, "action")), base), "a form of %s", p.url)
		}
		for _, a := range p.find("a") {
			if to := p.resolve(attr(a, "href")); !seen[to] && attr(a, "href") != "#main" {
				require.True(t, strings.HasPrefix(to, base), "%s links to %s", p.url, to)
				seen[to], queue = true, append(queue, to)
			}
		}
	}
	return pages
}

func TestItWorksUnderAnyPrefix(t *testing.T) {
	for _, c := range []struct{ strip, start, base string }{
		{"", "/", "/"},
		{"/", "/", "/"},
		{"/hooks", "/hooks/", "/hooks/"},
		{"/hooks", "/hooks", "/hooks/"},
		{"/hooks", "/hooks?page=1", "/hooks/"},
		{"/hooks/", "/hooks/", "/hooks/"},
		{"/hooks", "/hooks/deliveries/", "/hooks/"},
		{"/o/a b/x:y", "/o/a%20b/x:y", "/o/a%20b/x:y/"},
		{"/endpoints/deliveries/", "/endpoints/deliveries/", "/endpoints/deliveries/"},
	} {
		t.Run(c.strip+" at "+c.start, func(t *testing.T) {
			const origin = "https://app.example.com"
			h := newHost(t, delivery.Config{})
			h.handler = http.StripPrefix(c.strip, portal.New(h.tenant))
			added := h.get(origin+c.start).follow("Add your first endpoint").form("Add endpoint").with("url", hookURL).submit()
			tested := added.follow("Continue to the endpoint").form("Send test event").submit()
			assert.Contains(t, tested.text(), "The test event was accepted")
			assert.GreaterOrEqual(t, len(crawl(t, h, origin+c.start, origin+c.base)), 10)
		})
	}
}

func TestItWorksBehindAProxyThatRemovesThePrefix(t *testing.T) {
	h := newHost(t, delivery.Config{})
	h.add(delivery.EndpointSpec{})
	inner := portal.New(h.tenant)
	h.handler = http.StripPrefix("/webhooks", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RequestURI = r.URL.RequestURI()
		inner.ServeHTTP(w, r)
	}))
	assert.GreaterOrEqual(t, len(crawl(t, h, site+"/", site+"/")), 8)
}

func TestEveryPageWorksOnBothDatabases(t *testing.T) {
	for name, open := range map[string]func(*testing.T) (*sqlstore.Store, error){
		"SQLite":     func(t *testing.T) (*sqlstore.Store, error) { return sqlstore.NewSQLite(testdb.SQLite(t)) },
		"PostgreSQL": func(t *testing.T) (*sqlstore.Store, error) { return sqlstore.NewPostgres(testdb.Postgres(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			store, err := open(t)
			require.NoError(t, err)
			require.NoError(t, store.Migrate(t.Context()))
			h := newHost(t, delivery.Config{Store: store})
			add := h.get("/new").form("Add endpoint").with("url", hookURL)
			add.submit()
			endpoint := add.submit()
			assert.Contains(t, endpoint.text(), "already added")
			assert.Contains(t, endpoint.form("Send test event").submit().text(), "The test event was accepted")
			h.publish(delivery.Message{})
			assert.GreaterOrEqual(t, len(crawl(t, h, site+"/", site+"/")), 12)

			for _, query := range []string{"event=%00", "type=%ff", "endpoint=%00", "since=9999-12-31", "cursor=7fffffffffffffff-1", "cursor=-8000000000000000-1"} {
				assert.Less(t, h.get("/deliveries?"+query).status, 500, query)
			}
			assert.Empty(t, h.log.String())
		})
	}
}

func TestAWrongAddressGetsAPageNotARedirect(t *testing.T) {
	h := newHost(t, delivery.Config{})
	for _, path := range []string{
		"/nope", "//deliveries", "/a/../guide", "/endpoints", "/endpoints/a%2Fb", "/endpoints/%00", "/endpoints/%2e%2e",
		"/deliveries/x", "/deliveries/99999999999999999999", "/api", "/api/nope",
	} {
		p := h.get(path)
		assert.Equal(t, http.StatusNotFound, p.status, path)
		assert.Contains(t, p.body, "There is nothing at this address", path)
	}
	p := h.send(http.MethodPut, "/api/endpoints", "")
	assert.Equal(t, http.StatusMethodNotAllowed, p.status)
	assert.Equal(t, "GET, HEAD, POST", p.header.Get("Allow"))
	assert.Empty(t, h.log.String())
}

func TestEverybodysTextStaysText(t *testing.T) {
	const markup = `"'></title></textarea></pre><img src=x><script>x</script>`
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, delivery.Config{}, portal.WithTitle(markup), portal.WithEventTypes(portal.EventType{Name: markup, Description: markup}))
		h.run()
		h.answers(http.StatusGone, markup+"\x00\xff")
		id := h.add(delivery.EndpointSpec{URL: "https://example.com/?" + strings.ReplaceAll(markup, " ", "/"), Description: markup, Types: []string{markup, markup + "2"}})
		d := h.publish(delivery.Message{Type: markup, Data: markup, ID: strings.ReplaceAll(markup, " ", "/")})
		synctest.Wait()
		require.NoError(t, h.acme.Resume(t.Context(), id))
		require.NoError(t, h.acme.Pause(t.Context(), id, markup))

		escaped := url.QueryEscape(markup)
		pages := append(crawl(t, h, site+"/", site+"/"),
			h.get("/endpoints/"+id).form("Send test event").submit(),
			h.get("/new").form("Add endpoint").with("url", markup, "description", markup, "types", markup+"3", "headers", markup, "token", markup).submit(),
			h.get("/recover").form("Recover deliveries").with("since", markup).submit(),
			h.get("/?search="+escaped+"&done="+escaped),
			h.get(fmt.Sprintf("/deliveries?event=%s&type=%[1]s&endpoint=%[1]s&since=%[1]s&cursor=%[1]s", escaped)))
		for _, p := range pages {
			assert.Empty(t, p.find("img"), p.url)
			assert.Len(t, p.find("script"), 1, p.url)
		}
		assert.Contains(t, h.get(pathOf(d)).text(), markup+"\uFFFD\uFFFD")
		assert.Equal(t, "text/plain; charset=utf-8", h.get(pathOf(d)+"/body").header.Get("Content-Type"))
	})
}

func TestAPageCostsTheSameHoweverMuchThereIs(t *testing.T) {
	store := &watched{Store: memstore.New()}
	h := newHost(t, delivery.Config{Store: store})
	costs := func(endpoints, events int) (cost [][2]int) {
		for len(h.endpoints()) < endpoints {
			h.add(delivery.EndpointSpec{Sandbox: len(h.endpoints()) > 0})
		}
		first := h.endpoints()[0].ID
		for range events {
			_, err := h.acme.Publish(t.Context(), delivery.Message{Type: "invoice.paid"})
			require.NoError(t, err)
		}
		for _, path := range []string{"/", "/endpoints/" + first, "/deliveries", "/deliveries/1", "/recover", "/api/endpoints", "/api/deliveries"} {
			store.queries, store.rows = 0, 0
			require.Equal(t, http.StatusOK, h.get(path).status)
			cost = append(cost, [2]int{store.queries, store.rows})
		}
		return cost
	}
	assert.Equal(t, costs(11, 70), costs(40, 700))
}

func TestTheHostSetsTheLook(t *testing.T) {
	p := newHost(t, delivery.Config{}, portal.WithTitle("Ledgerly"), portal.WithAccent(" #FD0 "), portal.WithBackLink("Settings", "/settings")).get("/")
	assert.Equal(t, "Endpoints · Ledgerly", textOf(p.find("title")[0]))
	assert.Contains(t, p.body, `<a href="/settings">Settings</a>`)
	assert.Contains(t, p.body, "--accent:#ffdd00;--on-accent:#000000;--link-light:#7f6e00;--link-dark:#ffdd00", "yellow needs black on it, and darkening as text")
}

func TestABadOptionSaysWhatIsWrong(t *testing.T) {
	login := newHost(t, delivery.Config{}).tenant
	assert.PanicsWithValue(t, `portal: WithAccent: "red;}" is not a colour in hex; give one such as "#0f766e"`, func() { portal.New(login, portal.WithAccent("red;}")) })
	assert.PanicsWithValue(t, `portal: WithEventTypes: "a" is listed twice`, func() {
		portal.New(login, portal.WithEventTypes(portal.EventType{Name: "a"}, portal.EventType{Name: " a"}))
	})
	for _, opt := range []portal.Option{
		portal.WithEventTypes(portal.EventType{}), portal.WithTrustedOrigins("example.com"), portal.WithReadOnly(nil), portal.WithBackLink("Home", ""),
	} {
		assert.Panics(t, func() { portal.New(login, opt) })
	}
	assert.Panics(t, func() { portal.New(nil) })
}

func TestTheGuideFollowsTheProfile(t *testing.T) {
	guide := func(p delivery.Profile) string { return newHost(t, delivery.Config{Profile: p}).get("/guide").text() }
	assert.Contains(t, guide(delivery.Standard()), "every attempt has failed for 5 days")
	assert.Contains(t, guide(delivery.Inwista()), "paused after 10 failed deliveries in a row")

	profile := delivery.Kennmarq()
	profile.Timeout, profile.Scheme = 20*time.Second, signer.Stripe.WithHeader("Acme-Signature")
	text := guide(profile)
	assert.Contains(t, text, "within 20 seconds")
	assert.Equal(t, 3, strings.Count(text, `"acme-signature"`))
	assert.NotContains(t, text, "kennmarq")

	profile.Scheme = signer.HMAC(signer.HMACSpec{Name: "inwista", Header: "X-Own", Signed: "{body}", Base64: true})
	text = guide(profile)
	assert.Contains(t, text, "needs your secret and X-Own")
	assert.NotContains(t, text, "hmac", "a snippet that would not work is not shown")
}
