// Package retry decides how long a failed delivery waits for its next attempt.
//
//	profile := delivery.Standard()
//	profile.Retry = retry.Jitter(retry.Schedule(time.Minute, time.Hour, 12*time.Hour), 0.1)
//
// A policy has no state. All that a delivery remembers is how often it has
// failed, so its retries survive a restart and any replica can make the next.
package retry

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// forever is where waits stop growing, instead of overflowing.
const forever = time.Duration(math.MaxInt64)

// A Policy spaces out the attempts of a delivery. It must be safe for
// concurrent use.
type Policy interface {
	// Next returns the wait after the given number of failed attempts, which
	// starts at 1, or false if no attempt is left.
	Next(failures int) (wait time.Duration, ok bool)
}

// Schedule waits each of the given times in turn, so it makes one attempt more
// than it has waits. A negative wait counts as zero.
func Schedule(waits ...time.Duration) Policy {
	return schedule(slices.Clone(waits))
}

type schedule []time.Duration

func (s schedule) Next(failures int) (time.Duration, bool) {
	if failures = max(failures, 1); failures > len(s) {
		return 0, false
	}
	return max(s[failures-1], 0), true
}

// Exponential waits first, then twice as long each time up to longest, and
// makes maxAttempts attempts in all. It adds no jitter; see [Jitter].
func Exponential(first, longest time.Duration, maxAttempts int) Policy {
	longest = max(longest, 0)
	first = min(max(first, 0), longest)
	return FromBackOff(func() backoff.BackOff {
		return backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(first),
			backoff.WithMaxInterval(longest),
			backoff.WithMultiplier(2),
			backoff.WithRandomizationFactor(0),
		)
	}, maxAttempts)
}

// FromBackOff adapts a back-off from github.com/cenkalti/backoff/v4. A BackOff
// has state, so each call of Next gets a fresh one from newBackOff, resets it,
// and steps it once per failure. The policy ends after maxAttempts attempts in
// all, or when the BackOff stops. With maxAttempts below 2 it never retries.
//
// Mind these rules of that package:
//   - MaxInterval defaults to 60 s, and jitter is added after that cap.
//   - WithMaxRetries(b, n) means n+1 attempts.
//   - No time passes for a fresh BackOff, so MaxElapsedTime (15 minutes by
//     default) cannot bound the total. All it could do is stop at the first
//     single wait that is longer, so FromBackOff switches it off. It cannot
//     reach an ExponentialBackOff inside a wrapper such as WithMaxRetries:
//     give that one WithMaxElapsedTime(0).
func FromBackOff(newBackOff func() backoff.BackOff, maxAttempts int) Policy {
	return &stepper{newBackOff: newBackOff, maxAttempts: maxAttempts}
}

type stepper struct {
	newBackOff  func() backoff.BackOff
	maxAttempts int
}

func (s *stepper) Next(failures int) (time.Duration, bool) {
	if failures = max(failures, 1); failures >= s.maxAttempts {
		return 0, false
	}
	b := s.newBackOff()
	if exponential, ok := b.(*backoff.ExponentialBackOff); ok {
		exponential.MaxElapsedTime = 0
	}
	b.Reset()
	var wait time.Duration
	for range failures {
		if wait = b.NextBackOff(); wait == backoff.Stop {
			return 0, false
		}
	}
	return max(wait, 0), true
}

// Jitter moves each of p's waits at random by up to fraction of it either way,
// so that deliveries which failed together do not all come back together. With
// 0.1, a wait of 100 s lasts from 90 to 110 s. A fraction is at most 1, and one
// that is not above 0 leaves p as it is.
func Jitter(p Policy, fraction float64) Policy {
	if fraction > 0 {
		return jitter{policy: p, fraction: min(fraction, 1)}
	}
	return p
}

type jitter struct {
	policy   Policy
	fraction float64
}

func (j jitter) Next(failures int) (time.Duration, bool) {
	wait, ok := j.policy.Next(failures)
	if !ok {
		return 0, false
	}
	moved := float64(wait) * (1 + j.fraction*(2*rand.Float64()-1))
	if moved >= float64(forever) {
		return forever, true
	}
	return time.Duration(max(moved, 0)), true
}
