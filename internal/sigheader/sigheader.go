// Package sigheader holds what the signer and the verifier share about
// signature headers: how one is found, and the verdicts on one.
package sigheader

import (
	"errors"
	"net/http"
	"strings"
)

// The verdicts that a scheme can reach. Package verifier exports them.
var (
	ErrMissing   = errors.New("verifier: missing header")
	ErrMalformed = errors.New("verifier: malformed header")
	ErrMismatch  = errors.New("verifier: no signature matches")
)

// Values returns the lines of the named header, or nil if it is absent or
// blank. A canonical name costs one map look-up; any other letter case, as in
// a hand-built map, is found by a scan.
func Values(h http.Header, name string) []string {
	if lines := h[name]; hasText(lines) {
		return lines
	}
	for key, lines := range h {
		if len(key) == len(name) && strings.EqualFold(key, name) && hasText(lines) {
			return lines
		}
	}
	return nil
}

// Get returns the first line of the named header, trimmed.
func Get(h http.Header, name string) string {
	if lines := Values(h, name); lines != nil {
		return Trim(lines[0])
	}
	return ""
}

// Set replaces the header with this canonical name, in every letter case.
func Set(h http.Header, name, value string) {
	for key := range h {
		if len(key) == len(name) && strings.EqualFold(key, name) {
			delete(h, key)
		}
	}
	h[name] = []string{value}
}

// Trim drops the spaces and tabs that HTTP allows around a value.
func Trim(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}

func hasText(lines []string) bool {
	for _, line := range lines {
		if Trim(line) != "" {
			return true
		}
	}
	return false
}
