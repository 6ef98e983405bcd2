package signer_test

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func Example() {
	s, err := signer.New(signer.Standard, "whsec_c2VjcmV0")
	if err != nil {
		log.Fatal(err)
	}
	h := http.Header{}
	if err := s.Sign(h, signer.Message{ID: "msg_1", Time: time.Unix(1790000000, 0), Body: []byte(`{}`)}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(h.Get("webhook-id"), h.Get("webhook-timestamp"), h.Get("webhook-signature"))
	// Output: msg_1 1790000000 v1,Mt9ZQyG+El3Po8O3k2To8iDKw+BRKy1um/yT9yBr3UY=
}

func ExampleScheme_WithHeader() {
	acme := signer.Stripe.WithHeader("Acme-Signature")
	fmt.Println(acme.Headers(), acme.Timed())
	// Output: [Acme-Signature] true
}

func ExampleHMAC() {
	acme := signer.HMAC(signer.HMACSpec{
		Name:            "acme",
		Header:          "Acme-Signature",
		Separator:       ";",
		TimestampPrefix: "at=",
		Prefix:          "sig=",
		Signed:          "{timestamp}:{body}",
		Base64:          true,
	})

	s, err := signer.New(acme, "secret")
	if err != nil {
		log.Fatal(err)
	}
	h := http.Header{}
	if err := s.Sign(h, signer.Message{Time: time.Unix(1790000000, 0), Body: []byte(`{}`)}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(h.Get("Acme-Signature"))
	// Output: at=1790000000;sig=FD4b5fJCIh+ynLKu50WLnsKpaDGjcSDA/f9fdTKe0yc=
}

// edKeys signs the body with Ed25519, from seeds in hex.
type edKeys []ed25519.PrivateKey

func newEdKeys(secrets []string) (signer.Keyring, error) {
	var keys edKeys
	for _, secret := range secrets {
		seed, err := hex.DecodeString(secret)
		if err != nil || len(seed) != ed25519.SeedSize {
			return nil, errors.New("a secret is not 64 hex digits")
		}
		keys = append(keys, ed25519.NewKeyFromSeed(seed))
	}
	return keys, nil
}

func (k edKeys) Sign(h http.Header, m signer.Message) error {
	h.Set("Acme-Ed25519", hex.EncodeToString(ed25519.Sign(k[0], m.Body)))
	return nil
}

func (k edKeys) Verify(r signer.Request) (signer.Match, error) {
	signature, err := hex.DecodeString(r.Header.Get("Acme-Ed25519"))
	if err != nil {
		return signer.Match{}, verifier.ErrMalformedHeader
	}
	for i, key := range k {
		if ed25519.Verify(key.Public().(ed25519.PublicKey), r.Body, signature) {
			return signer.Match{SecretIndex: i}, nil
		}
	}
	return signer.Match{}, verifier.ErrMismatch
}

func ExampleDefine() {
	acme := signer.Define(signer.Definition{Name: "acme", Headers: []string{"Acme-Ed25519"}, Keyring: newEdKeys})

	const seed = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
	s, err := signer.New(acme, seed)
	if err != nil {
		log.Fatal(err)
	}
	v, err := verifier.New(acme, seed)
	if err != nil {
		log.Fatal(err)
	}
	h := http.Header{}
	if err := s.Sign(h, signer.Message{Body: []byte("hello")}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(v.Verify(h, []byte("hello")))
	fmt.Println(v.Verify(h, []byte("jello")))
	// Output:
	// <nil>
	// verifier: no signature matches
}
