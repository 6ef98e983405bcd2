import { createHmac, timingSafeEqual } from "node:crypto";

// Pass req.headers, and the body as a Buffer, not parsed.
export function verify(secret, headers, body) {
  if (!secret) return false;
  const mac = createHmac("sha256", secret).update(body);
  const expected = Buffer.from(`sha256=${mac.digest("hex")}`);
  const got = Buffer.from(headers["x-inwista-signature"] ?? "");
  return got.length === expected.length && timingSafeEqual(got, expected);
}
