"""example-rpc-server against clients that are not ours: msgpack's, pynvim's and Neovim's."""
import os
import signal
import socket
import subprocess
import tempfile
import unittest

import msgpack
from pynvim import msgpack_rpc

HANG_GUARD = 30


class Client:
    def __init__(self, connection):
        self.connection = connection
        self.unpacker = msgpack.Unpacker(strict_map_key=False)

    def send(self, *messages):
        self.connection.sendall(b"".join(map(msgpack.packb, messages)))

    def receive(self):
        while True:
            for message in self.unpacker:
                return message
            data = self.connection.recv(1 << 20)
            if not data:
                return None
            self.unpacker.feed(data)

    def call(self, method, *params):
        self.send([0, 1, method, params])
        return self.receive()[2:]


class Example(unittest.TestCase):
    def start(self, address="127.0.0.1:0"):
        self.server = self.enterContext(
            subprocess.Popen([os.environ["SERVER"], address], stdout=subprocess.PIPE, text=True))
        self.addCleanup(self.server.kill)
        self.address = self.server.stdout.readline().split()[-1]

    def host_and_port(self):
        host, port = self.address.removeprefix("tcp://").split(":")
        return host, int(port)

    def connect(self):
        return Client(self.enterContext(socket.create_connection(self.host_and_port(), HANG_GUARD)))

    def test_add_is_exact_for_integers_and_takes_floats(self):
        self.start()
        client = self.connect()
        for a, b in (2, 3), (-129, 0), (-2**32, -1), (2**62, 2**62 - 1), (0.5, 2):
            self.assertEqual(client.call("add", a, b), [None, a + b])

    def test_add_covers_every_integer_that_messagepack_has(self):
        self.start()
        client = self.connect()
        for a, b in ((2**62, 2**62), (2**63, 1), (2**64 - 1, -1), (-2**63, 2**64 - 1), (-2**63, 0),
                     (-2**63, 2**63), (-5, 3), (2**63, 0.5)):
            self.assertEqual(client.call("add", a, b), [None, a + b])

    def test_echo_returns_any_value(self):
        self.start()
        client = self.connect()
        for value in (None, True, 2**64 - 1, -0.1, "\u00e9", b"\0", {1: [{}]}, list(range(70000)),
                      msgpack.ExtType(5, b"abc"), msgpack.Timestamp(1, 2), os.urandom(5 << 20)):
            self.assertEqual(client.call("echo", value), [None, value])

    def test_bad_calls_get_strings_that_name_the_cause(self):
        self.start()
        client = self.connect()
        for call, words in ((["nothing"], "unknown method: nothing"), (["add", 1], "two numbers"),
                            (["add", 1, "2"], "found a string"), (["add", 2**63, 2**63], "64 bits"),
                            (["add", -2**63, -1], "64 bits"),
                            (["echo"], "one value"), (["sleep", -1], "from 0")):
            error, result = client.call(*call)
            self.assertIn(words, error)
            self.assertIsNone(result)

    def test_a_long_sleep_holds_up_no_other_call(self):
        self.start()
        client = self.connect()
        client.send([0, 1, "sleep", [600000]], [0, 2, "sleep", [1]], [2, "nothing", []])
        self.assertEqual(client.receive(), [1, 2, None, 1])
        self.assertEqual(client.call(b"add", 1, 1), [None, 2])

    def test_hundreds_of_sleeps_run_side_by_side(self):
        self.start()
        client = self.connect()
        client.send(*([0, i, "sleep", [600000]] for i in range(2, 202)))
        self.assertEqual(client.call("sleep", 1), [None, 1])

    def test_a_signal_lets_the_calls_in_progress_finish(self):
        self.start()
        client = self.connect()
        client.send([0, 1, "sleep", [200]], [0, 2, "add", [1, 2]])
        replies = [client.receive()]
        self.server.send_signal(signal.SIGTERM)
        replies.append(client.receive())
        self.assertCountEqual(replies, [[1, 1, None, 200], [1, 2, None, 3]])
        self.assertIsNone(client.receive())
        self.assertEqual(self.server.wait(HANG_GUARD), 0)

    def test_pynvim_calls_it_over_a_unix_socket_that_a_killed_server_left(self):
        path = os.path.join(self.enterContext(tempfile.TemporaryDirectory()), "socket")
        self.start("unix:" + path)
        self.server.kill()
        self.server.wait()
        self.start("unix:" + path)
        session = msgpack_rpc.socket_session(path)
        self.addCleanup(session.close)
        self.assertEqual(session.request("add", 20, 22), 42)
        self.assertEqual(session.request("sleep", 2), 2)

    def test_neovim_calls_it(self):
        self.start()
        script = ("lua local c = vim.fn.sockconnect('tcp', '%s:%d', {rpc = true});"
                  "io.stdout:write(vim.rpcrequest(c, 'add', 20, 22), ' ',"
                  "select(2, pcall(vim.rpcrequest, c, 'nothing')))" % self.host_and_port())
        output = subprocess.check_output(
            ["nvim", "--headless", "--clean", "-n", "-c", script, "-c", "qall!"], text=True,
            stdin=subprocess.DEVNULL, env={**os.environ, "NVIM_LOG_FILE": os.devnull},
            timeout=HANG_GUARD)
        self.assertRegex(output, "(?s)^42 .*unknown method: nothing")

    def test_a_missing_bad_or_taken_address_is_reported(self):
        self.start()
        for arguments, status, words in (([], 2, "usage"), (["127.0.0.1"], 1, "port"),
                                         ([self.address], 1, "already in use")):
            result = subprocess.run([os.environ["SERVER"], *arguments], capture_output=True,
                                    text=True, timeout=HANG_GUARD, check=False)
            self.assertEqual((result.returncode, result.stdout), (status, ""))
            self.assertIn(words, result.stderr)


if __name__ == "__main__":
    unittest.main()
