package inbox

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sealpost/sealpost/internal/credential"
	"github.com/sealpost/sealpost/verifier"
)

// signatures matches the names of signature headers, whose values let a request
// be replayed.
var signatures = regexp.MustCompile(`(?i)signature|hmac`)

// keptHeader returns the headers to store. It fails if the event would read
// differently without the others, since a router would then drop it unseen.
func (in *Inbox) keptHeader(w *verifier.Webhook) (http.Header, error) {
	var signature string
	if names := in.verifier.Scheme().Headers(); len(names) > 0 {
		signature = names[0]
	}
	kept := make(http.Header, len(w.Header))
	var dropped []string
	for name, values := range w.Header {
		isSignature := strings.EqualFold(name, signature)
		if in.keeps(name, isSignature) {
			kept[name] = values
		} else if !isSignature {
			dropped = append(dropped, name)
		}
	}
	if len(dropped) == 0 {
		return kept, nil
	}

	if now, err := w.Event(); err == nil {
		later, err := in.verifier.Restore(w.Tenant, w.ID(), kept, w.Body).Event()
		if err != nil || later.Type != now.Type {
			slices.Sort(dropped)
			return nil, fmt.Errorf("inbox: the event is read from a header that would not be stored, one of %q; list it in Config.Headers", dropped)
		}
	}
	return kept, nil
}

func (in *Inbox) keeps(name string, isSignature bool) bool {
	if in.headers != nil {
		return slices.ContainsFunc(in.headers, func(listed string) bool { return strings.EqualFold(strings.TrimSpace(listed), name) })
	}
	return !isSignature && !signatures.MatchString(name) && !credential.InHeader(name)
}
