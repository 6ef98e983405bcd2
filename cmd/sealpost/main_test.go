package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/webhooktest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"sealpost": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("SEALPOST_SECRET", "whsec_c2VhbHBvc3QgdGVzdCBzZWNyZXQgMDAx")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[worldKey{}] = new(world)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "write": write, "fill": fill, "field": field,
			"receiver": receiver, "careless": careless, "received": received,
			"listen": listen, "listened": listened, "post": post,
		},
	})
}

func TestTheCommandLinksNoTestPackage(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, strings.Fields(string(deps)), "net/http")
	assert.NotContains(t, strings.Fields(string(deps)), "testing")
}

// world is what one script has started.
type world struct {
	receiver *webhooktest.Receiver
	listener *exec.Cmd
	heard    bytes.Buffer
}

type worldKey struct{}

func worldOf(ts *testscript.TestScript) *world { return ts.Value(worldKey{}).(*world) }

// exits STATUS COMMAND... runs a command that must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	wantStatus(ts, args[0], ts.Exec(args[1], args[2:]...))
}

func wantStatus(ts *testscript.TestScript, want string, err error) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != want {
		ts.Fatalf("exit status %d, want %s", got, want)
	}
}

func unescape(ts *testscript.TestScript, text string) string {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	ts.Check(err)
	return text
}

// write FILE TEXT writes exact bytes, given with Go's escapes.
func write(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(unescape(ts, args[1])), 0o600))
}

// fill FILE (COUNT TEXT)... writes each text that many times.
func fill(ts *testscript.TestScript, _ bool, args []string) {
	var data []byte
	for pair := range slices.Chunk(args[1:], 2) {
		count, err := strconv.Atoi(pair[0])
		ts.Check(err)
		data = append(data, strings.Repeat(pair[1], count)...)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
}

// field PATH TEXT requires that standard output is JSON with that value there.
func field(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for name := range strings.SplitSeq(args[0], ".") {
		if i, err := strconv.Atoi(name); err == nil {
			value = value.([]any)[i]
		} else {
			value = value.(map[string]any)[name]
		}
	}
	if got, want := fmt.Sprint(value), unescape(ts, args[1]); got != want {
		ts.Fatalf("%s is %q, want %q", args[0], got, want)
	}
}

func startServer(ts *testscript.TestScript, h http.Handler) {
	server := httptest.NewServer(h)
	ts.Defer(server.Close)
	ts.Setenv("URL", server.URL)
}

// receiver SCHEME [hang | drop | STATUS[=BODY]]... starts a receiver at $URL.
func receiver(ts *testscript.TestScript, _ bool, args []string) {
	var script []webhooktest.Answer
	for _, arg := range args[1:] {
		code, body, _ := strings.Cut(arg, "=")
		status, _ := strconv.Atoi(code)
		answer, ok := map[string]webhooktest.Answer{"hang": webhooktest.Hang(), "drop": webhooktest.Drop()}[arg]
		if !ok {
			answer = webhooktest.Answer{Status: status, Body: unescape(ts, body)}
		}
		script = append(script, answer)
	}
	scheme, _ := signer.Lookup(args[0])
	r := webhooktest.NewReceiver(scheme, script...)
	ts.Check(r.SetSecret(ts.Getenv("SEALPOST_SECRET")))
	worldOf(ts).receiver = r
	startServer(ts, r)
}

// careless starts a receiver at $URL that accepts anything.
func careless(ts *testscript.TestScript, _ bool, _ []string) {
	startServer(ts, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

// received COUNT requires that many requests so far, and prints the last.
func received(ts *testscript.TestScript, _ bool, args []string) {
	attempts := worldOf(ts).receiver.Attempts()
	if strconv.Itoa(len(attempts)) != args[0] {
		ts.Fatalf("%d requests arrived, want %s", len(attempts), args[0])
	}
	if len(attempts) == 0 {
		return
	}
	a := attempts[len(attempts)-1]
	text := "target " + a.RequestURI + "\n"
	for _, name := range slices.Sorted(maps.Keys(a.Header)) {
		text += name + ": " + a.Header.Get(name) + "\n"
	}
	_, err := fmt.Fprintf(ts.Stdout(), "%sdata %s\n%s", text, a.Event.Data, a.Body)
	ts.Check(err)
}

// listen ARG... starts "sealpost listen" on a free port, and sets $LISTEN once
// it is ready.
func listen(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	w := worldOf(ts)
	w.heard.Reset()
	cmd := exec.CommandContext(ctx, "sealpost", append([]string{"listen", "--port=0"}, args...)...)
	cmd.Env = append(os.Environ(), "SEALPOST_SECRET="+ts.Getenv("SEALPOST_SECRET"), "GORACE="+ts.Getenv("GORACE"))
	cmd.Stdout, w.listener = &w.heard, cmd
	stderr, err := cmd.StderrPipe()
	ts.Check(cmp.Or(err, cmd.Start()))
	ts.Defer(func() {
		cancel()
		_ = cmd.Wait() // listened has done so, unless the script failed
	})
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)
	if address == "" {
		ts.Fatalf("not listening on loopback: %s", line)
	}
	ts.Setenv("LISTEN", address)
}

// listened STATUS [interrupt] waits for the listener to end, and prints its output.
func listened(ts *testscript.TestScript, _ bool, args []string) {
	w := worldOf(ts)
	if len(args) > 1 {
		ts.Check(w.listener.Process.Signal(os.Interrupt))
	}
	ended := w.listener.Wait()
	_, err := w.heard.WriteTo(ts.Stdout())
	ts.Check(err)
	wantStatus(ts, args[0], ended)
}

// post URL HEADERS BODY sends two files as a request, and prints the answer.
func post(ts *testscript.TestScript, _ bool, args []string) {
	req, err := http.NewRequest(http.MethodPost, args[0], strings.NewReader(ts.ReadFile(args[2])))
	ts.Check(err)
	for line := range strings.Lines(ts.ReadFile(args[1])) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		req.Header.Add(name, value)
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	ts.Check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	ts.Check(err)
	_, err = fmt.Fprintf(ts.Stdout(), "%d %s", resp.StatusCode, body)
	ts.Check(err)
}
