package inbox_test

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/inbox"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// fileVariable makes the test below the process that gets killed, and names its
// database.
const fileVariable = "SEALPOST_TEST_INBOX_FILE"

func TestEventsOutliveAProcessKilledAfterItAnswered(t *testing.T) {
	if file := os.Getenv(fileVariable); file != "" {
		serveAndHang(t, file)
		return
	}
	file := filepath.Join(t.TempDir(), "inbox.db")
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stderr = append(os.Environ(), fileVariable+"="+file), os.Stderr
	_, err = cmd.StdinPipe() // closes if this process dies, which ends that one
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	url := lines.Text()

	// One event is in the handler when the process dies, and one is waiting.
	postTo(t, url, "evt_running")
	require.True(t, lines.Scan())
	require.Equal(t, "handling evt_running", lines.Text())
	postTo(t, url, "evt_waiting")
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())

	restarted := newFixture(t, inbox.Config{Store: anHourLater{openFile(t, file)}})
	restarted.receive("evt_running") // as if the sender had missed the answer
	restarted.start()
	require.Eventually(t, func() bool { return len(restarted.list(delivery.Pending)) == 0 }, time.Minute, 5*time.Millisecond)
	assert.ElementsMatch(t, []string{"evt_running", "evt_waiting"}, restarted.handledIDs())
}

func serveAndHang(t *testing.T, file string) {
	f := newFixture(t, inbox.Config{Store: openFile(t, file), Concurrency: 1, Timeout: 10 * time.Minute,
		Handle: func(ctx context.Context, w *verifier.Webhook) error {
			fmt.Println("handling", w.ID())
			return hang(ctx, w)
		}})
	f.start()
	server := httptest.NewServer(f)
	defer server.Close()
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// anHourLater saves waiting for the dead process's lease to lapse.
type anHourLater struct{ delivery.Store }

func (s anHourLater) Claim(ctx context.Context, name string, c delivery.Claim) (delivery.Claimed, error) {
	c.Now, c.Until = c.Now.Add(time.Hour), c.Until.Add(time.Hour)
	claimed, err := s.Store.Claim(ctx, name, c)
	claimed.Next = claimed.Next.Add(-time.Hour)
	return claimed, err
}

func openFile(t *testing.T, file string) *sqlstore.Store {
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	store, err := sqlstore.NewSQLite(db)
	require.NoError(t, err)
	require.NoError(t, store.Migrate(t.Context()))
	return store
}

func postTo(t *testing.T, url, id string) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(invoicePaid(id)))
	require.NoError(t, err)
	r.Close = true
	s, err := signer.New(signer.Stripe, secret)
	require.NoError(t, err)
	require.NoError(t, s.Sign(r.Header, signer.Message{Body: []byte(invoicePaid(id))}))
	answer, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	require.Equal(t, http.StatusOK, answer.StatusCode)
}
