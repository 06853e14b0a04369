"""demo-pool, run as a user would run it."""
import os
import pathlib
import random
import re
import subprocess
import tempfile
import unittest


def demo(*arguments):
    return subprocess.run([os.environ["DEMO"], *arguments], capture_output=True, text=True,
                          check=False)


class Demo(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def succeed(self, *arguments):
        result = demo(*arguments)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertIn("Verified: every block inflates", result.stdout)
        return result.stdout

    def refuse(self, path, cause):
        result = demo(path)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn(str(path), result.stderr)
        self.assertIn(cause, result.stderr)

    def test_pooling_makes_fewer_streams_though_they_are_retired_as_it_goes(self):
        output = self.succeed()
        unpooled, pooled = map(int, re.findall(r"(\d+) streams made", output))
        self.assertLess(pooled, unpooled)
        self.assertIn(f"served {unpooled} claims", output)
        self.assertRegex(output, r"reasons:\n  \w+ +\d+")

    def test_a_named_file_that_does_not_compress_comes_through(self):
        path = self.folder / "a file"
        path.write_bytes(random.Random(1).randbytes(513))
        self.assertIn("a file (513 bytes)", self.succeed(path))

    def test_a_missing_file_is_refused(self):
        self.refuse(self.folder / "missing", "No such file")

    def test_an_unreadable_file_is_refused(self):
        self.refuse(self.folder, "Is a directory")

    def test_an_empty_file_is_refused(self):
        (self.folder / "empty").touch()
        self.refuse(self.folder / "empty", "is empty")

    def test_a_file_past_the_limit_is_refused(self):
        with open(self.folder / "large", "wb") as file:
            file.truncate(64 * 2**20 + 1)
        self.refuse(self.folder / "large", "limit of 64 MiB")


if __name__ == "__main__":
    unittest.main()
