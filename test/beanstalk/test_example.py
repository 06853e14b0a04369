"""example-beanstalk, run as a user would, against the real server."""
import os
import socket
import subprocess
import time
import unittest


class Example(unittest.TestCase):
    def setUp(self):
        reservation = self.enterContext(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        host, port = reservation.getsockname()
        self.address = f"{host}:{port}"
        self.server = self.enterContext(subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "beanstalkd", "-l", host, "-p", str(port)]))
        self.addCleanup(self.server.kill)
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((host, port)) == 0:
                    return
            self.assertIsNone(self.server.poll())
            time.sleep(0.001)

    def command(self, verb, *arguments):
        return [os.environ["EXAMPLE"], verb, self.address, *arguments]

    def call(self, *arguments, given=b"", status=0, words="", stdout=subprocess.PIPE):
        done = subprocess.run(self.command(*arguments), input=given, stdout=stdout,
                              stderr=subprocess.PIPE, timeout=60, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertEqual(bool(done.stderr), status != 0, done.stderr)
        self.assertIn(words, done.stderr.decode())
        return done.stdout

    def test_lines_come_back_as_they_were_typed(self):
        long = b"x" * 65535
        ids = self.call("put", "t", given=b"one\r\n\n\r\n" + long + b"\r\na\0b \xff\nlast")
        self.assertEqual(ids, b"1\n2\n3\n4\n5\n6\n")
        self.assertEqual(self.call("take", "t", "0"), b"")
        self.assertEqual(self.call("take", "t", "1"), b"one\n")
        self.assertEqual(self.call("take", "t", "5"), b"\n\n" + long + b"\na\0b \xff\nlast\n")
        self.assertEqual(self.call("put", "t"), b"")

    def test_many_lines_keep_their_order(self):
        lines = b"".join(b"%d\n" % number for number in range(1, 5001))
        self.assertEqual(self.call("put", "t", given=lines), lines)
        self.assertEqual(self.call("take", "t", "5000"), lines)

    def test_an_id_comes_while_the_input_is_open_and_take_waits_for_it(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(self.command("take", "t", "1"), **pipes) as taker, \
                subprocess.Popen(self.command("put", "t"), **pipes) as putter:
            putter.stdin.write(b"job\n")
            self.assertEqual(putter.stdout.readline(), b"1\n")
            self.assertEqual(taker.stdout.read(), b"job\n")

    def test_a_line_that_is_too_long_is_named_and_skipped(self):
        ids = self.call("put", "t", given=b"ok\n" + b"x" * 65536 + b"\nok" * 2000, status=1,
                        words="line 2: put: the job is larger than the server accepts")
        self.assertEqual(len(ids.split()), 2001)

    def test_a_job_that_cannot_be_printed_is_kept(self):
        self.call("put", "t", given=b"kept\n")
        with open("/dev/full", "wb") as full:
            self.call("take", "t", "1", stdout=full, status=1, words="standard output")
        self.assertEqual(self.call("take", "t", "1"), b"kept\n")

    def test_no_connection_takes_the_place_of_a_closed_stream(self):
        def run_with(redirection, *arguments):
            done = subprocess.run(
                ["sh", "-c", f'exec "$@" {redirection}', "sh", *self.command(*arguments)],
                capture_output=True, timeout=60, check=False)
            self.assertEqual(done.returncode, 1, done.stderr)
            return done.stderr.decode()

        # With its newline it has 8 bytes, which even an eventfd accepts.
        self.call("put", "t", given=b"1234567\n")
        self.assertIn("output: Bad file descriptor", run_with(">&-", "take", "t", "1"))
        self.assertIn("input: Bad file descriptor", run_with("<&-", "put", "t"))
        run_with("<&- >&- 2>&-", "take", "t", "1")
        self.assertEqual(self.call("take", "t", "1"), b"1234567\n")

    def test_mistakes_are_explained(self):
        self.call("put", "a b", given=b"x\n", status=1, words="a tube's name")
        self.call("take", "a b", "1", status=1, words="a tube's name")
        for count in "-1", "two", "", "1x", "9" * 30:
            self.call("take", "t", count, status=2, words="whole number")
        self.call("take", "t", status=2, words="usage")
        self.call("get", "t", status=2, words="usage")
        self.server.kill()
        self.server.wait()
        self.call("put", "t", given=b"x\n", status=1, words="refused")
        self.address = "nonsense"
        self.call("put", "t", status=1, words="address")


if __name__ == "__main__":
    unittest.main()
