import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { verify } from "./webhook.mjs";

const server = createServer(async (req, res) => {
  const ok = verify(readFileSync("secret", "utf8"), req.headers, await buffer(req));
  res.writeHead(ok ? 204 : 401).end();
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
