package portal_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
)

func rows(p *page) int { return max(0, len(p.find("tr"))-1) }

func TestDeliveriesAreFilteredAndPaged(t *testing.T) {
	inBubble(t, delivery.Config{Profile: delivery.Inwista()}, func(t *testing.T, h *host) {
		assert.Contains(t, h.get("/deliveries").text(), "No deliveries yet")
		h.add(delivery.EndpointSpec{Types: []string{"invoice.paid"}})
		orders := h.add(delivery.EndpointSpec{Types: []string{"order.*"}})
		for range 30 {
			h.publish(delivery.Message{})
			time.Sleep(time.Hour)
		}
		h.answers(http.StatusBadRequest, "")
		failed := h.publish(delivery.Message{Type: "order.shipped"})
		synctest.Wait()
		filter := func(pairs ...string) *page { return h.get("/deliveries").form("Filter").with(pairs...).submit() }

		for _, pair := range [][]string{{"event", " " + failed.EventID + "\n"}, {"endpoint", orders}, {"state", "failed"}, {"type", "order.shipped"}} {
			p := filter(pair...)
			assert.Equal(t, 1, rows(p), pair)
			assert.Contains(t, p.text(), failed.EventID)
			assert.Equal(t, strings.TrimSpace(pair[1]), p.form("Filter").Get(pair[0]), "the form shows the filter")
		}
		assert.Equal(t, 3, rows(filter("since", "2000-01-01T02:00", "until", "2000-01-01T05:00")))
		zoned := filter("until", "2000-01-01T04:00:00+02:00")
		assert.Equal(t, 2, rows(zoned))
		assert.Equal(t, "2000-01-01T02:00", zoned.form("Filter").Get("until"))
		assert.Contains(t, h.get("/deliveries?event=50%").text(), "not escaped")

		first := filter("state", "succeeded")
		assert.Equal(t, 25, rows(first))
		assert.Equal(t, 5, rows(first.follow("Older")))
		assert.Equal(t, first.text(), first.follow("Older").follow("Newest").text())

		for why, pairs := range map[string][]string{
			"Give a time":               {"since", "yesterday"},
			"must be after its start":   {"since", "2000-01-02", "until", "2000-01-01"},
			"The state must be pending": {"state", "lost"},
			"The cursor is not one":     {"cursor", "x"},
			"The event id is 300 bytes": {"event", strings.Repeat("x", 300)},
		} {
			p := filter(pairs...)
			assert.Equal(t, http.StatusUnprocessableEntity, p.status)
			assert.Contains(t, p.text(), why)
		}
	})
}

func TestADeliveryShowsItsAttemptsAndWhatComesNext(t *testing.T) {
	inBubble(t, delivery.Config{Profile: delivery.Kennmarq()}, func(t *testing.T, h *host) {
		id := h.add(delivery.EndpointSpec{})
		h.answerWith(func(*http.Request) (int, string) {
			time.Sleep(250 * time.Millisecond)
			return http.StatusBadGateway, "no upstream"
		})
		path := pathOf(h.publish(delivery.Message{Data: json.RawMessage(`{"amount":1.50}`)}))
		time.Sleep(2 * time.Minute)

		p := h.get(path)
		assert.Contains(t, p.text(), "1502 Bad Gateway250 ms1 Jan 2000, 00:00:00 UTC no upstream 2502 Bad Gateway250 ms1 Jan 2000, 00:01:00 UTC")
		assert.Contains(t, p.text(), "The next attempt is due in 4 minutes.")
		assert.Contains(t, p.text(), `"amount": 1.50`)
		assert.Contains(t, p.follow("Exact bytes").body, `"data":{"amount":1.50}`)

		require.NoError(t, h.acme.Pause(t.Context(), id, ""))
		assert.Contains(t, h.get(path).text(), "It waits until the endpoint is resumed.")
		cancel := p.form("Cancel delivery")
		assert.Contains(t, cancel.submit().text(), "It was canceled on request.")
		assert.Contains(t, cancel.submit().text(), "It has already ended.")

		h.answers(http.StatusOK, "")
		require.NoError(t, h.acme.Resume(t.Context(), id))
		h.get(path).form("Retry now").submit()
		synctest.Wait()
		assert.Contains(t, h.get(path).text(), "3200 OK")
	})
}

func TestAnExpiredEventCannotBeRetried(t *testing.T) {
	inBubble(t, delivery.Config{}, func(t *testing.T, h *host) {
		h.add(delivery.EndpointSpec{})
		h.answers(http.StatusBadGateway, "")
		path := pathOf(h.publish(delivery.Message{Expires: time.Now().Add(time.Minute)}))
		retry := h.get(path).form("Retry now")
		time.Sleep(time.Hour)
		p := retry.submit()
		assert.Equal(t, http.StatusConflict, p.status)
		assert.Contains(t, p.text(), "The event has expired.")
		assert.NotContains(t, p.text(), "Retry now")
	})
}

func TestAHugeOrDeepBodyMakesASmallPage(t *testing.T) {
	h := newHost(t, delivery.Config{})
	h.add(delivery.EndpointSpec{})
	for _, data := range []string{`"` + strings.Repeat("é", 400_000) + `"`, strings.Repeat("[", 5000) + strings.Repeat("]", 5000)} {
		p := h.get(pathOf(h.publish(delivery.Message{Data: json.RawMessage(data)})))
		assert.Less(t, len(p.body), 100<<10)
		assert.Equal(t, len(data) > 64<<10, strings.Contains(p.text(), "only the start"))
		assert.True(t, strings.HasSuffix(p.follow("Exact bytes").body, data+"}"))
	}
}

func TestRecoveringSendsWhatFailedSinceATime(t *testing.T) {
	inBubble(t, delivery.Config{Profile: delivery.Inwista()}, func(t *testing.T, h *host) {
		id := h.add(delivery.EndpointSpec{})
		h.add(delivery.EndpointSpec{})
		h.answers(http.StatusBadRequest, "")
		for range 3 {
			h.publish(delivery.Message{})
			time.Sleep(time.Hour)
		}
		h.answers(http.StatusOK, "")
		form := h.get("/endpoints/" + id).follow("Recover failed").form("Recover deliveries")

		for since, why := range map[string]string{"": "Say since when", "soon": "Give a time", "2000-01-01T04:00": "in the future"} {
			p := form.with("since", since).submit()
			assert.Contains(t, p.text(), why)
			assert.Equal(t, form.Values, p.form("Recover deliveries").Values)
		}
		assert.Contains(t, form.with("since", "2000-01-01 00:30").submit().text(), "2 failed deliveries are queued")
		synctest.Wait()
		assert.Len(t, h.deliveries(delivery.Filter{State: delivery.Succeeded, EndpointID: id}), 2)
		assert.Contains(t, form.submit().text(), "Nothing that can be sent again")
		assert.Contains(t, h.get("/recover").form("Recover deliveries").submit().text(), "4 failed deliveries are queued")
	})
}
