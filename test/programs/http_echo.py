"""An HTTP server on loopback that answers /TEXT with TEXT: http_echo.py PORT"""
import http.server
import sys


class Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one write for each reply

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.path) - 1))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.path[1:].encode())

    def log_message(self, *_):
        pass


http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Echo).serve_forever()
