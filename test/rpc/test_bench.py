"""The RPC workloads of weir-bench, which check every reply as they go. Java's are left out."""
import json
import os
import subprocess
import unittest


def rows(*arguments):
    output = subprocess.check_output([os.environ["BENCH"], "--json", "-r1", *arguments],
                                     stderr=subprocess.DEVNULL)
    return {(row["workload"], row["contender"]): row for row in json.loads(output)}


class Workloads(unittest.TestCase):
    def test_each_client_workload_runs_beside_its_peers(self):
        names = ("rpc-single", "rpc-pipelined", "rpc-threads", "rpc-one-core", "rpc-bulk",
                 "rpc-deep", "rpc-payload/empty", "rpc-payload/16MiB")
        found = rows(*names, "-d30ms")
        for name in names:
            for contender in "weir", "weir-worker", "weir-futures", "zeromq":
                self.assertGreater(found[name, contender]["per_second"], 0)

    def test_notifying_packing_and_starting_a_server_run_beside_their_peers(self):
        found = rows("rpc-notify", "rpc-pack", "rpc-life", "-d20ms")
        for name in "rpc-notify", "rpc-life", "rpc-pack/list", "rpc-pack/map", "rpc-pack/blob":
            self.assertGreater(found[name, "weir"]["ratio"], 0)

    def test_one_driver_speaks_to_each_server(self):
        contenders = "weir", "weir-worker", "raw", "zeromq"
        found = rows("rpc-clients/10", "-d30ms", "--payload=300", "-c" + ",".join(contenders))
        for contender in contenders:
            self.assertGreater(found["rpc-clients/10", contender]["per_second"], 0)

    def test_an_idle_connection_adds_under_two_kibibytes_to_the_server(self):
        row = rows("rpc-idle", "-d10ms", "-t500", "-cweir")["rpc-idle", "weir"]
        self.assertLess(row["bytes_each"], 2048)


if __name__ == "__main__":
    unittest.main()
