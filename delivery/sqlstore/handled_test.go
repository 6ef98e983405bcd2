package sqlstore_test

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestTheOnceStoreAgreesWithTheOneInMemory(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		ctx, now := t.Context(), time.Unix(1_790_000_000, 0)
		stored, model := d.migrated(t).OnceStore(), verifier.NewMemoryStore(0)
		random := rand.New(rand.NewPCG(1, 1))
		for step := range 300 {
			key, token := "key"+strconv.Itoa(random.IntN(3)), "token"+strconv.Itoa(random.IntN(2))
			now = now.Add(time.Second)
			until := now.Add(time.Duration(1+random.IntN(9)) * time.Second)
			switch random.IntN(6) {
			case 0:
				require.NoError(t, stored.Finish(ctx, key, until))
				require.NoError(t, model.Finish(ctx, key, until))
			case 1:
				require.NoError(t, stored.Release(ctx, key, token))
				require.NoError(t, model.Release(ctx, key, token))
			default:
				got, err := stored.Claim(ctx, key, token, now, until)
				require.NoError(t, err)
				want, err := model.Claim(ctx, key, token, now, until)
				require.NoError(t, err)
				require.Equal(t, want, got, "step %d", step)
			}
		}

		_, err := stored.Claim(ctx, "late", "token", now.Add(time.Hour), now.Add(2*time.Hour))
		require.NoError(t, err)
		assert.Equal(t, 1, d.count(t, "sealpost_handled"), "old entries are cleared out")
	})
}

func TestAHundredCopiesAcrossReplicasAreHandledOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		secret, body := signer.NewSecret(), `{"id":"evt_1","type":"a"}`
		s, err := signer.New(signer.Stripe, secret)
		require.NoError(t, err)
		var runs atomic.Int32
		var replicas [2]http.Handler
		for i := range replicas {
			v, err := verifier.New(signer.Stripe, secret)
			require.NoError(t, err)
			once := verifier.Once{Store: d.migrated(t).OnceStore()}
			replicas[i] = v.Middleware(once.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs.Add(1) })))
		}
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
				assert.NoError(t, s.Sign(r.Header, signer.Message{Body: []byte(body)}))
				replicas[i%2].ServeHTTP(w, r)
				assert.Contains(t, []int{http.StatusOK, http.StatusServiceUnavailable}, w.Code)
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1, runs.Load())
	})
}
