package event

import (
	"crypto/rand"
	"crypto/sha3"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
)

// Alphabets for an [IDFormat].
const (
	Hex    = "0123456789abcdef"
	Base62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

const (
	maxIDLength = 255
	// Two events with one id count as repeats, so a collision loses an event.
	minIDBits = 64
)

// An IDFormat describes ids: Prefix, then Length characters from Alphabet.
type IDFormat struct {
	Prefix, Alphabet string
	Length           int
}

// Validate reports whether the format makes usable ids: at most 255 letters,
// digits, underscores and hyphens, which are safe in a header, a URL and the
// dotted text that schemes sign, holding at least 64 random bits.
func (f IDFormat) Validate() error {
	for _, part := range []struct{ name, text string }{{"prefix", f.Prefix}, {"alphabet", f.Alphabet}} {
		for _, r := range part.text {
			if !strings.ContainsRune(Base62+"_-", r) {
				return fmt.Errorf("event: id %s has %q; use ASCII letters, digits, _ and -", part.name, r)
			}
		}
	}
	if len(f.Alphabet) < 2 {
		return errors.New("event: id alphabet needs at least two characters; use event.Hex or event.Base62")
	}
	for i, r := range f.Alphabet {
		if strings.IndexRune(f.Alphabet, r) != i {
			return fmt.Errorf("event: id alphabet has %q twice", r)
		}
	}
	if least := int(math.Ceil(minIDBits / math.Log2(float64(len(f.Alphabet))))); f.Length < least {
		return fmt.Errorf("event: id length %d is too short to keep ids apart; this alphabet needs at least %d", f.Length, least)
	}
	if f.Length > maxIDLength-len(f.Prefix) {
		return fmt.Errorf("event: id prefix and length come to more than %d characters", maxIDLength)
	}
	return nil
}

// New returns a random id. It may panic if the format is not valid.
func (f IDFormat) New() string {
	return f.draw(func() (block [32]byte) {
		rand.Read(block[:])
		return block
	})
}

// Derive returns the id that belongs to parts. The same parts give the same id
// in every process and every release; any other list, ("a", "bc") and
// ("ab", "c") included, gives an unrelated one. Whoever knows the parts can
// work the id out. It may panic if the format is not valid.
func (f IDFormat) Derive(parts ...string) string {
	// Stored ids depend on every byte that is hashed here, and on draw.
	input := append(make([]byte, 0, 256), "sealpost id v1"...)
	for _, part := range parts {
		input = append(binary.BigEndian.AppendUint64(input, uint64(len(part))), part...)
	}
	stream := sha3.NewSHAKE256()
	_, _ = stream.Write(input) // SHAKE never returns an error.
	return f.draw(func() (block [32]byte) {
		_, _ = stream.Read(block[:])
		return block
	})
}

// draw spells an id from uniform bytes.
func (f IDFormat) draw(next func() [32]byte) string {
	n := len(f.Alphabet)
	if n == 0 || n > 256 || f.Length <= 0 {
		panic(f.Validate())
	}
	// Bytes from limit up would favour the start of the alphabet.
	limit := 256 - 256%n
	size := len(f.Prefix) + f.Length
	var id strings.Builder
	id.Grow(size)
	id.WriteString(f.Prefix)
	for id.Len() < size {
		for _, c := range next() {
			if int(c) < limit && id.Len() < size {
				id.WriteByte(f.Alphabet[int(c)%n])
			}
		}
	}
	return id.String()
}
