package event_test

import (
	"math"
	"strconv"
	"testing"
	"testing/cryptotest"

	"github.com/stretchr/testify/assert"

	"github.com/sealpost/sealpost/event"
)

var (
	hexIDs    = event.IDFormat{Prefix: "evt_", Alphabet: event.Hex, Length: 20}
	base62IDs = event.IDFormat{Prefix: "evt_", Alphabet: event.Base62, Length: 22}
)

func TestNewIDsFollowTheFormatAndDiffer(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	assert.Regexp(t, "^evt_[0-9a-f]{20}$", hexIDs.New())
	assert.Regexp(t, "^evt_[0-9A-Za-z]{22}$", base62IDs.New())
	seen := map[string]bool{}
	for range 1000 {
		seen[hexIDs.New()] = true
	}
	assert.Len(t, seen, 1000)
}

// Stores hold these ids, so a change would send a repeated publish twice. The
// values come from a separate implementation on Python's hashlib.
func TestDerivedIDsNeverChange(t *testing.T) {
	assert.Equal(t, "evt_efa7ce833179ec025064", hexIDs.Derive("default", "acme", "order-42"))
	assert.Equal(t, "evt_a5wxUkEfLrjWSM4tsAKttr", base62IDs.Derive("default", "acme", "order-42"))
	assert.Equal(t, "evt_QwAqC3TgJIxLtZDL56POuo", base62IDs.Derive())
	assert.Equal(t, "geYyoJAE90XYSgLR2AIdjsQ1L3EKT3QWNtGaaQj9VhVpzOsnW5Kojd5jbdMqwvhO",
		event.IDFormat{Alphabet: event.Base62, Length: 64}.Derive("ä", ""))
}

func TestDeriveKeepsPartsApart(t *testing.T) {
	lists := [][]string{{}, {""}, {"", ""}, {"abc"}, {"a", "bc"}, {"ab", "c"}, {"bc", "a"}, {"abc", ""}, {"a\x00bc"}, {"a\x00\x00\x00\x00\x00\x00\x00\x02bc"}}
	seen := map[string]bool{}
	for _, parts := range lists {
		seen[hexIDs.Derive(parts...)] = true
	}
	assert.Len(t, seen, len(lists))
}

func TestEveryCharacterIsEquallyLikely(t *testing.T) {
	format := event.IDFormat{Alphabet: event.Base62, Length: 62}
	counts := map[rune]int{}
	for i := range 2000 {
		for _, c := range format.Derive(strconv.Itoa(i)) {
			counts[c]++
		}
	}
	for _, c := range event.Base62 {
		// A plain remainder would give the first eight 21% more.
		assert.InEpsilon(t, 2000, counts[c], 0.1, string(c))
	}
}

func TestValidateNamesWhatIsWrongWithAFormat(t *testing.T) {
	assert.NoError(t, hexIDs.Validate())
	assert.NoError(t, event.IDFormat{Alphabet: event.Hex, Length: 16}.Validate())
	for want, format := range map[string]event.IDFormat{
		"at least two characters": {},
		"prefix has '.'":          {Prefix: "msg.", Alphabet: event.Hex, Length: 20},
		"alphabet has 'ä'":        {Alphabet: "aä", Length: 100},
		"'a' twice":               {Alphabet: "aba", Length: 100},
		"needs at least 16":       {Alphabet: event.Hex, Length: 15},
		"more than 255":           {Prefix: "x", Alphabet: event.Hex, Length: math.MaxInt},
	} {
		assert.ErrorContains(t, format.Validate(), want)
	}
}

func TestTheZeroFormatPanicsWithTheReason(t *testing.T) {
	assert.PanicsWithError(t, event.IDFormat{}.Validate().Error(), func() { event.IDFormat{}.New() })
}
