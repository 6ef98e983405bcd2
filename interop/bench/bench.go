package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/google/pprof/profile"
)

// A bench is one run of the command.
type bench struct {
	out      io.Writer
	engines  []engine
	peers    bool
	rounds   int
	scale    float64
	profiler profiler

	wholeBacklog bool
	soak         time.Duration
	soakRate     int
}

// count scales n, but not below least.
func (b *bench) count(n, least int) int { return max(int(math.Round(float64(n)*b.scale)), least) }

// span scales d, but not below a tenth of a second.
func (b *bench) span(d time.Duration) time.Duration {
	return max(time.Duration(float64(d)*b.scale), 100*time.Millisecond)
}

// A series holds one figure from each round.
type series []float64

func (s *series) add(v float64) { *s = append(*s, v) }

// median is NaN, which prints as a dash, if the contender did not run.
func (s series) median() float64 { return s.quantile(0.5) }

func (s series) quantile(q float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	at := q * float64(len(s)-1)
	low, high := sorted[int(at)], sorted[int(math.Ceil(at))]
	return low + (high-low)*(at-math.Floor(at))
}

// interleave runs each turn once a round, starting each round one further on,
// so that a drift in the machine's speed falls on all alike.
func (b *bench) interleave(turns ...func() error) error {
	for round := range b.rounds {
		for i := range turns {
			if err := turns[(round+i)%len(turns)](); err != nil {
				return err
			}
		}
	}
	return nil
}

// timed runs the measured part of a trial, clear of the set-up's garbage.
func (b *bench) timed(profiled bool, f func() error) (took time.Duration, err error) {
	runtime.GC()
	if profiled && b.profiler.path != "" {
		if err := b.profiler.start(); err != nil {
			return 0, err
		}
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	err = f()
	return time.Since(start), err
}

// A profiler joins several stretches of CPU profile, since the runtime's cannot
// be paused.
type profiler struct {
	path  string
	parts []*bytes.Buffer
}

func (p *profiler) start() error {
	part := new(bytes.Buffer)
	p.parts = append(p.parts, part)
	return pprof.StartCPUProfile(part)
}

func (p *profiler) save() error {
	if p.path == "" {
		return nil
	}
	if len(p.parts) == 0 {
		return errors.New("-cpuprofile: none of the dispatcher's work was timed in this process")
	}
	parts := make([]*profile.Profile, len(p.parts))
	for i, part := range p.parts {
		var err error
		if parts[i], err = profile.Parse(part); err != nil {
			return err
		}
	}
	merged, err := profile.Merge(parts)
	if err != nil {
		return err
	}
	f, err := os.Create(p.path)
	if err != nil {
		return err
	}
	return errors.Join(merged.Write(f), f.Close())
}

func (b *bench) printf(format string, args ...any) { _, _ = fmt.Fprintf(b.out, format, args...) }
