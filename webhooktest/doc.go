// Package webhooktest tests either side of a webhook integration, with no
// network and no sleeping.
//
//	sender, err := webhooktest.ForScheme(signer.Stripe, secret)
//	if err != nil {
//		t.Fatal(err)
//	}
//	if _, err := sender.Check(t.Context(), handler, webhooktest.Request{}); err != nil {
//		t.Error(err) // says what to fix
//	}
//
// To test a receiver, a [Sender] builds requests that are signed, stale,
// tampered or unsigned, and [Sender.Check] tries them all. To test a sender, a
// [Receiver] verifies, records, and answers from a script. Both work inside
// [testing/synctest], where days of retries pass in milliseconds.
package webhooktest
