package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"
)

// bom is the byte order mark that some editors put at the start of a file.
const bom = "\uFEFF"

// appendData validates data while appending it without its white space.
func appendData(dst, data []byte) ([]byte, error) {
	text := bytes.TrimPrefix(data, []byte(bom))
	buf := bytes.NewBuffer(dst)
	if !utf8.Valid(text) || json.Compact(buf, text) != nil {
		return nil, explain("data", text, len(data)-len(text))
	}
	return buf.Bytes(), nil
}

// checkJSON validates text, which starts at offset base of what the user gave.
func checkJSON(what string, text []byte, base int) error {
	if !utf8.Valid(text) || !json.Valid(text) {
		return explain(what, text, base)
	}
	return nil
}

// explain says why text is not JSON in UTF-8, and where, counting from zero.
func explain(what string, text []byte, base int) error {
	if skipSpace(text, 0) == len(text) {
		return fmt.Errorf("event: %s is empty, which is not JSON; use {} for no data", what)
	}
	if bytes.HasPrefix(text, []byte(bom)) {
		return fmt.Errorf("event: %s starts with a byte order mark, which is not JSON; remove it", what)
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("event: %s is not valid UTF-8: byte %#02x at offset %d; convert it to UTF-8", what, text[i], base+i)
		}
		i += size
	}
	// Of encoding/json's validating calls, only Unmarshal gives an offset.
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("event: %s is not valid JSON at offset %d: %w", what, base+int(syntax.Offset)-1, err)
	}
	return fmt.Errorf("event: %s is not valid JSON: %w", what, err)
}

// appendString quotes s, escaping only what JSON requires.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"', c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// The rest of this file skims JSON that is already known to be valid.

// A member is one name and value of an object.
type member struct {
	name  []byte // with escapes decoded
	value []byte
	whole []byte // name, colon and value, as written
}

// members yields the top-level members of an object, in order.
func members(object []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		for i := skipSpace(object, 1); object[i] == '"'; {
			nameEnd := skipString(object, i)
			start := skipSpace(object, skipSpace(object, nameEnd)+len(":"))
			end := skipValue(object, start)
			if !yield(member{name: unquote(object[i:nameEnd]), value: object[start:end], whole: object[i:end]}) {
				return
			}
			if i = skipSpace(object, end); object[i] == ',' {
				i = skipSpace(object, i+1)
			}
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(b []byte, i int) int {
	for i < len(b) && isSpace(b[i]) {
		i++
	}
	return i
}

// skipString returns the end of the string whose opening quote is b[i].
func skipString(b []byte, i int) int {
	for i++; b[i] != '"'; i++ {
		if b[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// skipValue returns the end of the member's value that starts at b[i].
func skipValue(b []byte, i int) int {
	for depth := 0; ; {
		switch c := b[i]; {
		case c == '"':
			i = skipString(b, i)
			continue
		case depth == 0 && (c == ',' || c == '}' || isSpace(c)):
			return i
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
		i++
	}
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var s string
	_ = json.Unmarshal(quoted, &s) // A valid string always decodes.
	return []byte(s)
}

// kind names a value's type for an error, which must not quote the value.
func kind(value []byte) string {
	switch value[0] {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	default:
		return "a number"
	}
}
