import { createHmac, timingSafeEqual } from "node:crypto";

// Pass req.headers, and the body as a Buffer, not parsed.
export function verify(secret, headers, body) {
  const [first, ...signatures] = (headers["kennmarq-signature"] ?? "").split(",");
  const timestamp = first.replace(/^t=/, "");
  const fresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= 300;
  if (!secret || !fresh) return false;

  const mac = createHmac("sha256", secret).update(`${timestamp}.`).update(body);
  const expected = Buffer.from(`v1=${mac.digest("hex")}`);
  // While secrets overlap, there is a signature for each.
  return signatures
    .map((signature) => Buffer.from(signature))
    .some((got) => got.length === expected.length && timingSafeEqual(got, expected));
}
