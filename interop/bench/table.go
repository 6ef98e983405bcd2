package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// absent stands for a figure that was not measured.
const absent = "–"

// table prints a sentence on what was measured, and the head of a table. Rows
// follow as they are measured.
func (b *bench) table(caption string, columns ...string) {
	if b.rounds > 1 {
		caption += fmt.Sprintf(" Medians of %d rounds.", b.rounds)
	}
	b.printf("%s\n\n", caption)
	b.row(columns...)
	b.printf("|%s\n", strings.Repeat("---|", len(columns)))
}

func (b *bench) row(cells ...string) { b.printf("| %s |\n", strings.Join(cells, " | ")) }

// whole rounds, and puts commas between thousands.
func whole[T int | float64](v T) string {
	if math.IsNaN(float64(v)) {
		return absent
	}
	s := strconv.FormatFloat(float64(v), 'f', 0, 64)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func figure(format string, v float64) string {
	if math.IsNaN(v) {
		return absent
	}
	return fmt.Sprintf(format, v)
}

func times(ratio float64) string     { return figure("%.2f×", ratio) }
func millis(ms float64) string       { return figure("%.2f ms", ms) }
func megabytes(bytes float64) string { return figure("%.1f MB", bytes/1e6) }

func atLeast(v, target float64) string { return verdict(v, v >= target, "≥ %g", target) }
func atMost(v, target float64) string  { return verdict(v, v <= target, "≤ %g", target) }

func verdict(v float64, met bool, format string, target float64) string {
	text := fmt.Sprintf(format, target)
	switch {
	case math.IsNaN(v):
		return text
	case met:
		return text + ": met"
	default:
		return text + ": **missed**"
	}
}
