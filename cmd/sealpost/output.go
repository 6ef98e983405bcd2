package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// output is the only way to the terminal, and escapes all that passes. It is
// safe for concurrent use.
type output struct {
	stdout, stderr io.Writer
	json           bool

	mu  sync.Mutex
	err error // the first failure to write a result
}

// result prints the value as one line of JSON, or else the lines of text.
func (o *output) result(value any, lines ...string) {
	var err error
	if o.json {
		var encoded strings.Builder
		enc := json.NewEncoder(&encoded)
		enc.SetEscapeHTML(false)
		err = enc.Encode(value)
		lines = []string{strings.TrimSuffix(encoded.String(), "\n")}
	}
	var text []byte
	for _, line := range lines {
		text = append(appendEscaped(text, line), '\n')
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		_, err = o.stdout.Write(text)
	}
	if err != nil && o.err == nil {
		o.err = fmt.Errorf("cannot write the result: %w", err)
	}
}

// note prints a line for a person, on standard error.
func (o *output) note(format string, args ...any) {
	line := append(appendEscaped([]byte("sealpost: "), fmt.Sprintf(format, args...)), '\n')
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = o.stderr.Write(line) // there is nowhere left to report to
}

// appendEscaped spells out whatever could move the cursor, start a line or
// reorder one. It uses JSON's escapes, so encoded JSON keeps its meaning.
func appendEscaped(dst []byte, text string) []byte {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case unicode.IsControl(r), r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// bodyLines lays a body out for reading. Every line is indented, so that none
// can pass for one of the command's own.
func bodyLines(body []byte) []string {
	const shown = 64 << 10
	left := max(len(body)-shown, 0)
	body = body[:len(body)-left]
	var pretty bytes.Buffer
	if left == 0 && isShallow(body) && json.Indent(&pretty, body, "", "  ") == nil {
		body = pretty.Bytes()
	}
	var lines []string
	for line := range strings.Lines(string(body)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		lines = append(lines, "  "+strings.ReplaceAll(line, "\t", "    "))
	}
	if left > 0 {
		lines = append(lines, fmt.Sprintf("(%d more bytes; --json prints them all)", left))
	}
	return lines
}

// isShallow reports whether JSON is fit to indent, which costs its size times
// its depth.
func isShallow(body []byte) bool {
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.UseNumber()
	for depth := 0; depth <= 32; {
		token, err := dec.Token()
		if err != nil {
			return errors.Is(err, io.EOF)
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
	return false
}

// jsonBody carries bytes through JSON unchanged: as text if they are UTF-8.
type jsonBody struct {
	Body   string `json:"body,omitempty"`
	Base64 []byte `json:"body_base64,omitempty"`
}

func newJSONBody(body []byte) jsonBody {
	if utf8.Valid(body) {
		return jsonBody{Body: string(body)}
	}
	return jsonBody{Base64: body}
}

// flatten joins each header's values, as HTTP allows.
func flatten(h http.Header) map[string]string {
	flat := make(map[string]string, len(h))
	for name, values := range h {
		flat[name] = strings.Join(values, ", ")
	}
	return flat
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}
