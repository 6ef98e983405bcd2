// Package snippets runs the verification code that customers are given, in the
// portal and in docs/customers.md, against real deliveries. It needs node and
// python3 on PATH, and skips a missing one unless SEALPOST_TEST_REQUIRE is set.
package snippets
