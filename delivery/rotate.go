package delivery

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sealpost/sealpost/signer"
)

const (
	maxSecrets     = 8 // signing at once, for one endpoint
	maxSecretBytes = 1024
)

type datedSecret struct {
	Secret sealed    `json:"secret"`
	Until  time.Time `json:"until,omitzero"` // zero for the current secret
}

func liveSecrets(secrets []datedSecret, at time.Time) []datedSecret {
	return slices.DeleteFunc(slices.Clone(secrets), func(s datedSecret) bool {
		return !s.Until.IsZero() && !at.Before(s.Until)
	})
}

// RotateSecret gives an endpoint a new secret. This is the only time that it is
// shown.
//
// With no overlap, every older secret stops at once. With one, which the
// profile must allow, requests also carry the old secret's signature for that
// long. A secret that is in an overlap already stops at the earlier of its two
// ends.
func (t *Tenant) RotateSecret(ctx context.Context, id string, overlap time.Duration) (secret string, err error) {
	switch {
	case t.err != nil:
		return "", t.err
	case overlap < 0:
		return "", invalid("overlap", "cannot be negative")
	case overlap > 0 && !t.d.profile.AllowOverlap:
		return "", invalid("overlap", "is not allowed by the profile, whose receivers read one signature; pass 0")
	}
	secret = signer.NewSecret()
	_, err = t.update(ctx, id, func(e *entry) error {
		start := now().UTC()
		end := start.Add(overlap)
		for i, old := range e.settings.Secrets {
			if old.Until.IsZero() || old.Until.After(end) {
				e.settings.Secrets[i].Until = end
			}
		}
		old := liveSecrets(e.settings.Secrets, start)
		if len(old) >= maxSecrets {
			return invalid("overlap", "%d secrets are signing already, which is the limit; wait, or rotate with no overlap", maxSecrets)
		}
		e.settings.Secrets = append([]datedSecret{{Secret: t.d.keys.seal(t.d.label(e), []byte(secret))}}, old...)
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

func (d *Dispatcher) checkSecret(secret string) error {
	if strings.TrimSpace(secret) != secret {
		return invalid("secret", "has a space or line break around it, which would become part of the key; remove it")
	}
	if err := checkName("secret", secret, maxSecretBytes); err != nil {
		return err
	}
	if _, err := signer.New(d.profile.Scheme, secret); err != nil {
		return invalid("secret", "%v", err)
	}
	return nil
}
