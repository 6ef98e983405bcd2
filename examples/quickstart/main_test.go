package main

import (
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheEventIsRetriedAndVerified(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(log.New(&out, "", 0)))
	require.Regexp(t, `(?s)attempt 1 got HTTP 503.*verified \{"type":"invoice.paid".*attempt 2 got HTTP 200`, out.String())
}
