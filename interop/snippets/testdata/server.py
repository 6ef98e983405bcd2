from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from webhook import verify


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        ok = verify(Path("secret").read_text(), self.headers, body)
        self.send_response_only(204 if ok else 401)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
