// Package credential tells which request headers must not be stored or shown.
package credential

import (
	"regexp"
	"strings"
)

var (
	// suspect includes a proxy's copy of the URL, whose query may hold a token.
	suspect = regexp.MustCompile(`auth|cookie|token|secret|pass|credential|session|jwt|oidc|bearer|key|referer|[-_](uri|url|path)$`)
	// harmless matches those among them that only name an event or its type.
	harmless = regexp.MustCompile(`idempotency[-_](key|token)$|^x-event-key$`)
)

// InHeader reports whether a header's name suggests that its value may let the
// holder in. Signatures are left to the caller.
func InHeader(name string) bool {
	name = strings.ToLower(name)
	return suspect.MatchString(name) && !harmless.MatchString(name)
}
