package verify

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReportHasARowForEachSchemeAndSize(t *testing.T) {
	var out strings.Builder
	require.NoError(t, report(&out, 0))

	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	assert.Len(t, lines, 2+len(sizes)*10)
	for _, line := range lines {
		assert.Equal(t, 10, strings.Count(line, "|"), line)
	}
	for _, library := range []string{"stripe-go", "go-github", "standard-webhooks"} {
		assert.Equal(t, len(sizes), strings.Count(out.String(), library))
	}
}

// BenchmarkVerify runs the same calls one at a time, for profiling.
func BenchmarkVerify(b *testing.B) {
	for _, size := range sizes {
		floor, rows, err := contestants(size.bytes)
		require.NoError(b, err)
		for _, c := range everyone(floor, rows) {
			b.Run(size.name+"/"+c.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := c.call(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
