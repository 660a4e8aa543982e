"""Stands before a Glue server, to record its calls and to answer some of them otherwise."""

import contextlib
import http.client
import http.server
import json
import threading


class Refusal(Exception):
    """An error reply."""

    def __init__(self, code, message="refused by the test", status=400):
        self.status, self.body = status, {"__type": code, "Message": message}


class GlueProxy:
    """`hooks` maps an operation to a function of the request and of `forward`, which gives the server's own reply."""

    def __init__(self, upstream):
        self.upstream = upstream.removeprefix("http://")
        self.hooks = {}
        self.calls = []

    def requests(self, operation):
        return [request for name, request in self.calls if name == operation]

    def once(self, operation, hook):
        def first(request, forward):
            return hook(request, forward) if self.hooks.pop(operation, None) else forward(request)

        self.hooks[operation] = first

    def answer(self, headers, request):
        operation = headers["X-Amz-Target"].removeprefix("AWSGlue.")
        self.calls.append((operation, request))

        def forward(request):
            kept = {name: headers[name] for name in ["X-Amz-Target", "Content-Type", "Authorization"]}
            with contextlib.closing(http.client.HTTPConnection(self.upstream)) as connection:
                connection.request("POST", "/", json.dumps(request), kept)
                response = connection.getresponse()
                body = json.loads(response.read() or "{}")
            if response.status != 200:
                raise Refusal(body["__type"], body.get("Message") or body.get("message"), response.status)
            return body

        hook = self.hooks.get(operation)
        try:
            return 200, hook(request, forward) if hook else forward(request)
        except Refusal as refusal:
            return refusal.status, refusal.body

    @contextlib.contextmanager
    def running(self):
        """Gives the proxy's endpoint."""
        proxy = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, reply = proxy.answer(self.headers, request)
                body = json.dumps(reply).encode()
                with contextlib.suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Content-Type", "application/x-amz-json-1.1")
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        class Server(http.server.ThreadingHTTPServer):
            request_queue_size = 128

        with Server(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()
