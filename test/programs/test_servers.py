"""Runs an example against a real server on loopback, and kills and restarts that under load."""
import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import unittest

PROGRAM = os.environ["PROGRAM"]
HANG_GUARD = 60


class ServerTest(unittest.TestCase):
    def setUp(self):
        self.folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, self.folder)
        # Bound but not listening, it keeps the port ours while the server is down.
        reservation = socket.socket()
        self.addCleanup(reservation.close)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self.port = str(reservation.getsockname()[1])

    def start(self, command, end=signal.SIGKILL, user=(), **options):
        """Starts a process that dies with this one, however that ends."""
        process = subprocess.Popen(["setpriv", *user, "--pdeathsig", end.name[3:], *command],
                                   cwd=self.folder, **options)
        self.addCleanup(process.wait)
        self.addCleanup(process.send_signal, end)
        return process

    def await_line(self, client, word):
        for line in client.stdout:
            print(line, end="")
            if line.startswith(word):
                return
        self.fail(f"the example ended with {client.wait()} before it said {word}")

    def survives_restarts(self, arguments, command, end=signal.SIGKILL, user=()):
        """The example ends by itself if it ever gets a reply that is not its own."""
        client = self.start(["timeout", str(HANG_GUARD), PROGRAM, *arguments], signal.SIGTERM,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                            env={**os.environ, "no_proxy": "*"})
        self.await_line(client, "failing")
        for _ in range(2):
            server = self.start(command, end, user, stdout=subprocess.DEVNULL)
            self.await_line(client, "working")
            server.send_signal(end)
            server.wait()
            self.await_line(client, "failing")
        self.start(command, end, user, stdout=subprocess.DEVNULL)
        self.await_line(client, "working")
        client.communicate()
        self.assertEqual(client.returncode, 0)

    def redis(self, *options):
        return ["redis-server", "--bind", "127.0.0.1", "--save", "", "--port", self.port, *options]


class REDIS(ServerTest):
    def test_plain_connections_survive_restarts(self):
        self.survives_restarts([f"127.0.0.1:{self.port}"], self.redis())

    def test_tls_connections_survive_restarts(self):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/O=x",
                        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"],
                       cwd=self.folder, check=True, capture_output=True)
        self.survives_restarts(
            [f"tls://127.0.0.1:{self.port}", "cert"],
            self.redis("--port", "0", "--tls-port", self.port, "--tls-cert-file", "cert",
                       "--tls-key-file", "key", "--tls-auth-clients", "no"))


class HIREDIS(ServerTest):
    def test_contexts_survive_restarts_and_careless_holders(self):
        self.survives_restarts(["127.0.0.1", self.port], self.redis())


class LIBUV(ServerTest):
    def test_async_claims_survive_restarts(self):
        self.survives_restarts([f"127.0.0.1:{self.port}"], self.redis())


class LIBCURL(ServerTest):
    def test_handles_survive_restarts_and_careless_holders(self):
        server = os.path.join(os.path.dirname(os.path.abspath(__file__)), "http_echo.py")
        self.survives_restarts([f"http://127.0.0.1:{self.port}"],
                               [sys.executable, server, self.port])


class LIBPQ(ServerTest):
    def test_sessions_survive_restarts_and_open_transactions(self):
        tools = os.path.dirname(shutil.which("initdb")
                                or max(glob.glob("/usr/lib/postgresql/*/bin/initdb")))
        user = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user = ["--reuid", "65534", "--regid", "65534", "--clear-groups"]
            os.chown(self.folder, 65534, 65534)
        initdb = [f"{tools}/initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "me", "data"]
        self.assertEqual(self.start(initdb, user=user, stdout=subprocess.DEVNULL).wait(), 0)
        self.survives_restarts(
            [f"host=127.0.0.1 port={self.port} user=me dbname=postgres connect_timeout=5"],
            [f"{tools}/postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", self.port, "-k", ""],
            signal.SIGQUIT, user)


class DEMO(unittest.TestCase):
    def test_the_demo_shows_the_failure_and_then_the_recovery(self):
        output = subprocess.check_output([PROGRAM], text=True, timeout=HANG_GUARD)
        self.assertRegex(output, r"(?s)4 made, 0 found dead.*refused.*recovered.*4 found dead")


if __name__ == "__main__":
    unittest.main()
