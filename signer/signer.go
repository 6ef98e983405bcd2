// Package signer signs webhooks, and defines the schemes that package verifier
// checks them by.
//
//	s, err := signer.New(signer.Standard, secret)
//	if err != nil {
//		return err
//	}
//	err = s.Sign(req.Header, signer.Message{ID: "msg_1", Body: body})
//
// [Schemes] lists the built-in schemes. [HMAC] describes another HMAC scheme,
// and [Define] plugs in one of any other kind.
package signer

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Message is what gets signed. Each scheme uses the fields it needs.
type Message struct {
	// ID is the event id. Standard and Svix require one, with no dot in it.
	ID string
	// Time is when the attempt is made. The zero value means now.
	Time time.Time
	// URL is the full address that the request goes to. Twilio requires it.
	URL string
	// Body is signed byte for byte.
	Body []byte
}

// Signer signs messages under one scheme. It is safe for concurrent use, and
// shows no secret when printed or marshalled.
type Signer struct {
	// A func rather than the Keyring, since reflection cannot see into one.
	sign func(http.Header, Message) error
}

// New returns a Signer for the secrets, newest first. A scheme that carries
// several signatures gets one for each secret; any other signs with the newest.
func New(scheme Scheme, secrets ...string) (*Signer, error) {
	keys, err := scheme.Keyring(secrets...)
	if err != nil {
		return nil, err
	}
	if k, ok := keys.(*keyring); ok && k.verifyOnly {
		return nil, fmt.Errorf("signer: %s: %w", scheme, errPublicKey)
	}
	return &Signer{sign: keys.Sign}, nil
}

// Sign sets the scheme's headers in h, replacing any earlier signature. On an
// error h is unchanged.
func (s *Signer) Sign(h http.Header, m Message) error {
	if h == nil {
		return errors.New("signer: the header map is nil; pass a request's Header or http.Header{}")
	}
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	if err := s.sign(h, m); err != nil {
		return fmt.Errorf("signer: %w", err)
	}
	return nil
}
