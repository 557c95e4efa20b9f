"""A mock ERP on loopback. It posts whatever it is sent, so a double posting would show."""

import base64
import json
import math
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCREENSHOT = base64.b64decode("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=")


class Erp(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_down, self.postings = False, []
        self._answered, self._changed = math.inf, threading.Condition()

    def answer_up_to(self, count):
        """Later postings are made, but their robots wait for the reply."""
        with self._changed:
            self._answered = count
            self._changed.notify_all()

    def post(self, reference):
        with self._changed:
            self.postings.append(reference)
            place = len(self.postings)
            self._changed.wait_for(lambda: place <= self._answered)
        return f"ERP-{place}"

    def number_of(self, reference):
        return f"ERP-{self.postings.index(reference) + 1}"


def refusal_of(invoice):
    if not invoice.get("cost_centre"):
        return "The cost centre is missing"
    if invoice["supplier"] == "Blocked Ltd":
        return "The supplier is blocked"
    if invoice["amount"] > 10_000:
        return f"The amount {invoice['amount']} is more than was ordered"
    return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self._reply(SCREENSHOT)

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.is_down:
            self._reply(b"", 503)
        elif self.path == "/checks":
            self._reply(json.dumps(refusal_of(sent)).encode())
        else:
            self._reply(json.dumps({"erp_number": self.server.post(sent["reference"])}).encode())

    def _reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        with suppress(ConnectionError):  # Its robot was killed.
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running_erp():
    with Erp() as erp:
        threading.Thread(target=erp.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield erp
        finally:
            erp.answer_up_to(math.inf)
            erp.shutdown()
