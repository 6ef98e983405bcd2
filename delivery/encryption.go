package delivery

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// An EncryptionKey protects secrets in the store, with AES-256-GCM. It cannot
// be printed or marshalled.
type EncryptionKey struct {
	aead func() cipher.AEAD // a function, so that reflection cannot reach the key
}

// ParseEncryptionKey reads 32 bytes in base64, as `openssl rand -base64 32`
// prints them.
func ParseEncryptionKey(text string) (EncryptionKey, error) {
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
	if err != nil || len(raw) != 32 {
		return EncryptionKey{}, invalid("EncryptionKey", "must be 32 bytes in base64; make one with `openssl rand -base64 32`")
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return EncryptionKey{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return EncryptionKey{}, err
	}
	return EncryptionKey{aead: func() cipher.AEAD { return aead }}, nil
}

// sealed is the stored form of a secret value. One of its fields is set.
type sealed struct {
	Plain []byte `json:"plain,omitempty"`
	GCM   []byte `json:"gcm,omitempty"` // nonce, ciphertext, tag
}

type keyring []EncryptionKey

func (k keyring) check() error {
	for i, key := range k {
		if key.aead == nil {
			return invalid("Config.EncryptionKeys", "entry %d is empty; make it with ParseEncryptionKey", i)
		}
	}
	return nil
}

func (k keyring) seal(label, value []byte) sealed {
	if len(k) == 0 {
		return sealed{Plain: value}
	}
	return sealed{GCM: k[0].aead().Seal(nil, nil, value, label)}
}

// label ties a ciphertext to its endpoint, so that it opens for no other.
func (d *Dispatcher) label(e *entry) []byte {
	return []byte(d.name + "\x00" + e.tenant + "\x00" + e.id)
}

func (d *Dispatcher) open(e *entry, s sealed) ([]byte, error) {
	if s.GCM == nil {
		return s.Plain, nil
	}
	for _, key := range d.keys {
		if value, err := key.aead().Open(nil, nil, s.GCM, d.label(e)); err == nil {
			return value, nil
		}
	}
	return nil, fmt.Errorf("%w: none of the %d in Config.EncryptionKeys opens endpoint %q of tenant %q; add the key that it was saved with",
		ErrWrongEncryptionKey, len(d.keys), e.id, e.tenant)
}

// Reencrypt rewrites every endpoint's secrets and headers under the first of
// Config.EncryptionKeys, those stored unencrypted too. When it returns nil, the
// other keys can go. It is safe to run while sending, and to run again. An
// endpoint that no key opens does not stop the rest.
func (d *Dispatcher) Reencrypt(ctx context.Context) error {
	if len(d.keys) == 0 {
		return invalid("Config.EncryptionKeys", "is empty, so there is no key to encrypt with")
	}
	var wrongKey error
	for ep, err := range d.Endpoints(ctx, EndpointFilter{}) {
		if err != nil {
			return err
		}
		_, err = d.Tenant(ep.Tenant).update(ctx, ep.ID, d.reseal)
		switch {
		case errors.Is(err, ErrWrongEncryptionKey):
			wrongKey = err
		case err != nil && !errors.Is(err, ErrNotFound):
			return err
		}
	}
	return wrongKey
}

func (d *Dispatcher) reseal(e *entry) error {
	s := &e.settings
	s.Secrets = liveSecrets(s.Secrets, now())
	for i, dated := range s.Secrets {
		value, err := d.open(e, dated.Secret)
		if err != nil {
			return err
		}
		s.Secrets[i].Secret = d.keys.seal(d.label(e), value)
	}
	for name, box := range s.Headers {
		value, err := d.open(e, box)
		if err != nil {
			return err
		}
		s.Headers[name] = d.keys.seal(d.label(e), value)
	}
	return nil
}
