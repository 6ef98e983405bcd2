import { createHmac, timingSafeEqual } from "node:crypto";

// Pass req.headers, and the body as a Buffer, not parsed.
export function verify(secret, headers, body) {
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  const id = headers["webhook-id"] ?? "";
  const timestamp = headers["webhook-timestamp"] ?? "";
  const fresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= 300;
  if (key.length === 0 || !fresh) return false;

  const mac = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body);
  const expected = Buffer.from(`v1,${mac.digest("base64")}`);
  // While secrets overlap, there is a signature for each.
  return (headers["webhook-signature"] ?? "")
    .split(" ")
    .map((signature) => Buffer.from(signature))
    .some((got) => got.length === expected.length && timingSafeEqual(got, expected));
}
