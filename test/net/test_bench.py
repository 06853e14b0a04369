"""Every connection and beanstalkd workload runs, at the edges of its settings too."""
import json
import os
import subprocess
import unittest

BENCH = os.environ["BENCH"]


class Workloads(unittest.TestCase):
    def assert_run(self, workloads, *options):
        done = subprocess.run([BENCH, "--json", "-r1", "-d5ms", *workloads.split(), *options],
                              capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        rows = json.loads(done.stdout)
        self.assertEqual({row["workload"].split("/")[0] for row in rows}, set(workloads.split()))
        for row in rows:
            self.assertGreater(row["per_second"], 0, row)

    def test_connections(self):
        self.assert_run("net-claim net-parts net-shared net-trust", "--size=3", "--threads=4")
        self.assert_run("net-echo net-unix net-tls net-brief-threads net-anew net-stream",
                        "--payload=0", "--cores=1")
        self.assert_run("net-large net-stream", "--payload=2MiB")

    def test_beanstalkd(self):
        self.assert_run("put-single put-two-tubes put-anew take-many-tubes", "--payload=0",
                        "--cores=1")
        self.assert_run("put-pipelined", "--payload=1MiB", "--size=2", "--threads=2")


if __name__ == "__main__":
    unittest.main()
