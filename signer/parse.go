package signer

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/sealpost/sealpost/internal/sigheader"
)

// claims is what a request's headers say, before any of it is believed. Its
// strings point into the headers, so parsing allocates nothing. Errors never
// quote them, since a stranger wrote them and a log will show them.
type claims struct {
	id        string
	timestamp string // as written, for that is what was signed
	unix      int64
}

// parse reads the headers, appending each signature to sigs with its prefix
// still on.
func (f *format) parse(h http.Header, limit int, c *claims, sigs []string) ([]string, error) {
	lines := sigheader.Values(h, f.Header)
	if lines == nil {
		if f.fallback != nil && sigheader.Values(h, f.fallback.Header) != nil {
			return f.fallback.parse(h, limit, c, sigs)
		}
		return nil, missing(f.Header)
	}
	var err error
	if f.signsID {
		if c.id, err = single(h, f.IDHeader); err != nil {
			return nil, err
		}
	}
	if f.TimestampHeader != "" {
		if c.timestamp, err = single(h, f.TimestampHeader); err != nil {
			return nil, err
		}
	}

	timestamps, prefixed := 0, false
	for _, rest := range lines {
		for rest != "" {
			entry := rest
			if i := strings.Index(rest, f.Separator); i >= 0 && f.Separator != "" {
				entry, rest = rest[:i], rest[i+len(f.Separator):]
			} else {
				rest = ""
			}
			switch entry = sigheader.Trim(entry); {
			case entry == "":
			case f.TimestampPrefix != "" && strings.HasPrefix(entry, f.TimestampPrefix):
				c.timestamp = entry[len(f.TimestampPrefix):]
				timestamps++
			case limit > 0 && len(sigs) == limit:
				return nil, tooMany(f.Header, limit)
			default:
				prefixed = prefixed || !f.prefixRequired || strings.HasPrefix(entry, f.Prefix)
				sigs = append(sigs, entry)
			}
		}
	}
	if f.prefixRequired && !prefixed {
		return nil, malformed(f.Header, "does not start with "+f.Prefix)
	}
	if f.TimestampPrefix != "" && timestamps != 1 {
		return nil, malformed(f.Header, fmt.Sprintf("has %d timestamps (%s), not one", timestamps, f.TimestampPrefix))
	}
	if f.timed {
		if c.unix, err = parseUnix(c.timestamp); err != nil {
			return nil, f.badTimestamp()
		}
	}
	return sigs, nil
}

// parseUnix prefers Atoi, which is several times quicker than ParseInt.
func parseUnix(text string) (int64, error) {
	if strconv.IntSize < 64 {
		return strconv.ParseInt(text, 10, 64)
	}
	n, err := strconv.Atoi(text)
	return int64(n), err
}

// single returns a signed header. Two lines of one are refused, lest the
// signature vouch for one while the handler reads the other.
func single(h http.Header, name string) (string, error) {
	switch lines := sigheader.Values(h, name); len(lines) {
	case 0:
		return "", missing(name)
	case 1:
		return sigheader.Trim(lines[0]), nil
	default:
		return "", malformed(name, "appears more than once")
	}
}

func (f *format) badTimestamp() error {
	name := f.TimestampHeader
	if name == "" {
		name = f.Header
	}
	return malformed(name, "has a timestamp that is not a whole number of Unix seconds")
}

func missing(name string) error {
	return fmt.Errorf("%w: %s is absent or empty", sigheader.ErrMissing, name)
}

func malformed(name, fault string) error {
	return fmt.Errorf("%w: %s %s", sigheader.ErrMalformed, name, fault)
}

func tooMany(name string, limit int) error {
	return malformed(name, fmt.Sprintf("has more signatures than the limit of %d; verifier.WithMaxSignatures raises it", limit))
}
