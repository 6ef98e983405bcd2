package storetest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// start is when every scenario begins. Failures give times relative to it.
var start = time.Date(2021, time.March, 4, 5, 6, 7, 123456000, time.UTC)

// tick is the least time that a store must tell apart.
const tick = time.Microsecond

// A scene is one run of one rule. Its clock moves only when the rule says so.
type scene struct {
	*subject
	ctx      context.Context
	watchdog *time.Timer // it ends ctx, unless each step puts it off
	now      time.Time
	tokens   atomic.Int64
	trials   []*trial
	calls    []string
	watched  []watched
}

// A trial is a scene under one dispatcher's name. Its methods call the store and
// the model alike, and fail the rule if the two disagree.
type trial struct {
	*scene
	name  string
	label string // marks its calls in a report
	model *model
	// unmodelled is set once calls have gone to the store alone.
	unmodelled bool
}

func (s *scene) named(name string) *trial {
	t := &trial{scene: s, name: name, model: newModel()}
	s.trials = append(s.trials, t)
	return t
}

// beside returns a trial under a name that starts with this one's.
func (t *trial) beside(suffix string) *trial {
	other := t.named(t.name + suffix)
	other.label = "under another name, "
	return other
}

func (s *scene) advance(d time.Duration) {
	s.now = s.now.Add(d)
	s.logf("the clock moves to %s", show(s.now))
}

// token returns a new one. It is large, so a float cannot tell it from the last.
func (s *scene) token() int64 { return 1<<62 + s.tokens.Add(1) }

// finish makes the checks that wait for the end of a rule.
func (s *scene) finish() {
	for _, t := range s.trials {
		if !t.unmodelled {
			t.audit(t.model.ids()...)
		}
	}
	for _, w := range s.watched {
		if digest(w.value) != w.digest {
			failf("the store changed %s", w.what)
		}
	}
}

// A watched value went to or came from the store, which may not change it.
type watched struct {
	what   string
	value  any
	digest [sha256.Size]byte
}

func (s *scene) watch(what string, value any) {
	s.watched = append(s.watched, watched{what, value, digest(value)})
}

func digest(value any) [sha256.Size]byte {
	text, err := json.Marshal(value)
	must("reading a value", err)
	return sha256.Sum256(text)
}

func (s *scene) logf(format string, args ...any) {
	s.watchdog.Reset(stallTimeout)
	s.calls = append(s.calls, fmt.Sprintf(format, args...))
}

// called notes a call for the report of a failure.
func (t *trial) called(method string, args ...any) {
	shown := make([]string, len(args))
	for i, arg := range args {
		shown[i] = show(arg)
	}
	t.logf("%s%s(%s)", t.label, method, strings.Join(shown, ", "))
}

func (s *scene) lastCalls() string {
	const most = 12
	if len(s.calls) == 0 {
		return ""
	}
	return "\n\tthe last calls, oldest first:\n\t\t" + strings.Join(s.calls[max(len(s.calls)-most, 0):], "\n\t\t")
}

// A failure ends a rule. It travels as a panic, so that scenarios read as lists
// of steps, and never leaves the package.
type failure struct{ error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func catch(f func()) (err error) {
	defer func() {
		switch v := recover().(type) {
		case nil:
		case failure:
			err = v.error
		default:
			err = fmt.Errorf("panic: %v%s", v, panicSite())
		}
	}()
	f()
	return nil
}

// panicSite lists the calls from a panic up to the suite's own code, which would
// only bury the store's. It is for the function that recovered.
func panicSite() string {
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs)])
	var site strings.Builder
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if site.Len() > 0 && strings.Contains(f.Function, "/delivery/storetest.") {
			break
		}
		if !strings.HasPrefix(f.Function, "runtime.") {
			fmt.Fprintf(&site, "\n\t\tin %s (%s:%d)", f.Function, f.File, f.Line)
		}
	}
	return site.String()
}

func must(what string, err error) {
	if err != nil {
		failf("%s failed: %w", what, err)
	}
}

// wantErr accepts only nil if want is nil.
func wantErr(what string, got, want error) {
	if !errors.Is(got, want) {
		failf("%s returned the error %v, want %v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func same[T any](what string, got, want T) {
	if d := diff(got, want); d != "" {
		failf("%s%s", what, d)
	}
}
