"""weir-bench and its plot script, run as a user would run them."""
import json
import os
import re
import subprocess
import unittest
from xml.etree import ElementTree

BENCH, SCRIPTED, PLOT = (os.environ[name] for name in ("BENCH", "SCRIPTED", "PLOT"))


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def rows(program, *arguments):
    result = run(program, "--json", *arguments)
    if result.returncode != 0:
        raise AssertionError(result.stderr)
    return {(row["workload"], row["contender"]): row for row in json.loads(result.stdout)}


class Figures(unittest.TestCase):
    def test_figures_follow_from_the_rounds_and_leave_out_the_warm_up(self):
        row = rows(SCRIPTED, "known", "-r5")["known", "weir"]
        self.assertEqual(row["rounds"], [3600, 1200, 12000, 2400, 4800])
        exact = dict(per_second=3600, best_per_second=12000, spread=3, ratio=3, cores=2,
                     per_cpu_second=1800, fairness=0.25, worst_wait_ns=1e6)
        self.assertEqual({key: row[key] for key in exact}, exact)
        for key, wait in dict(wait_p50_ns=500e3, wait_p99_ns=990e3, wait_p999_ns=999e3).items():
            self.assertAlmostEqual(row[key], wait, delta=wait / 64)
        self.assertNotIn("bytes_each", row)

    def test_contenders_take_turns_and_each_round_starts_with_another(self):
        log = run(SCRIPTED, "known", "-r2").stderr.splitlines()
        turns = [line.split()[1] for line in log if line.startswith("running")]
        self.assertEqual(turns[3:], ["weir", "slow", "fair", "slow", "fair", "weir"])
        self.assertIn("known: round 2 of 2", log)
        self.assertIn("known: leaving out absent, which lacks a part", log)

    def test_targets_are_judged_against_the_better_peer(self):
        targets = rows(SCRIPTED, "known", "-r5")["known", "weir"]["targets"]
        self.assertEqual([(round(target["value"], 2), target["met"]) for target in targets],
                         [(3, True), (6, False), (0.33, True), (1e6, False)])
        table = run(SCRIPTED, "known", "-r5").stdout
        self.assertIn("median rate at least 3 x slow,fair: 3.000, met", table)
        self.assertIn("worst wait at most 1 us: 1 ms, MISSED", table)
        self.assertRegex(table, r"weir +3.6 k +12 k +300% +3.00 ")

    def test_targets_are_not_judged_in_another_shape_or_after_few_rounds(self):
        for option in "-r4", "-t2", "--cores=1":
            targets = rows(SCRIPTED, "known", option)["known", "weir"]["targets"]
            self.assertEqual([target["met"] for target in targets], [None] * 4)

    def test_a_variant_gets_the_settings_and_its_own_environment(self):
        found = rows(SCRIPTED, "echo", "-r1", "-t3", "--hold=7ns")
        self.assertEqual({key: (row["per_second"], row.get("bytes_each"))
                          for key, row in found.items()},
                         {("echo/one", "here"): (113, None), ("echo/one", "apart"): (113, 7),
                          ("echo/two", "here"): (223, None), ("echo/two", "apart"): (223, 7)})

    def test_an_empty_payload_differs_from_none_given(self):
        for arguments, rate in ("echo/one -p0", 11), ("empty", 5), ("empty -p3", 8):
            found = rows(SCRIPTED, "-r1", *arguments.split())
            self.assertEqual([row["per_second"] for row in found.values()], [rate] * 2)

    def test_a_limit_on_cores_reaches_threads_and_variants_and_ends_with_its_workload(self):
        every = len(os.sched_getaffinity(0))
        for options, counts in (([], [1, 1, every, every]), (["--cores=1"], [1] * 4),
                                ([f"--cores={every}"], [every] * 4)):
            found = rows(SCRIPTED, "cores", "-r1", *options).values()
            self.assertEqual([row["per_second"] for row in found], counts)
            self.assertEqual([row["allowed_cores"] for row in found], counts)

    def test_a_failed_round_fails_the_run(self):
        result = run(SCRIPTED, "failing")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("as scripted", result.stderr)
        self.assertIn("quitter failed in a round of failing", result.stderr)


class Options(unittest.TestCase):
    def test_quantities_are_read_as_people_type_them(self):
        for option, key, text, value in [
            ("--size", "size", "1,000,000", 10**6), ("--size", "size", "1.1k", 1100),
            ("--size", "size", "1e3", 1000), ("--size", "size", " 2_000 ", 2000),
            ("--payload", "payload", "1 MiB", 2**20), ("--payload", "payload", "60KB", 60000),
            ("--hold", "hold_ns", "0.2ms", 200000), ("--hold", "hold_ns", "5 \u00b5s", 5000),
            ("--hold", "hold_ns", "1 second", 10**9), ("--hold", "hold_ns", "0", 0),
        ]:
            with self.subTest(text):
                found = rows(SCRIPTED, "ECHO/one", "-r1", "-chere", option, text)
                self.assertEqual([row[key] for row in found.values()], [value])

    def test_bad_options_are_refused_with_the_cause(self):
        for arguments, cause in [
            ("nonesuch", 'no workload "nonesuch"'), ("solo --frob", "--frob"),
            ("solo --threads", "requires an argument"), ("solo -t0", "from 1 to 10000"),
            ("solo -t-1", 'not "-1"'), ("solo -t1.5", "whole number"), ("solo -s1,5", '"1,5"'),
            ("solo -s1e30", "--size takes"), ("solo -dnan", "--duration takes"),
            ("solo -d3parsecs", '"3parsecs"'), ("solo --hold=5", "with a unit"),
            ("solo -r0", "--rounds takes"), ("solo -p64", "--payload applies to none"),
            ("full --hold=1us", "--hold applies to none"), ("crowd -ccas", 'contender "cas"'),
            ("nested -s6", "would deadlock"), ("handoff -t3", "must be even"),
            ("full -t4 -s3", "at least --threads"), ("solo -p0", "--payload applies to none"),
            ("solo --cores=0", "--cores takes"), ("solo --cores=9999", "--cores takes"),
        ]:
            with self.subTest(arguments):
                result = run(BENCH, *arguments.split())
                self.assertEqual((result.returncode, result.stdout), (2, ""))
                self.assertIn(cause, result.stderr)

    def test_list_and_help_run_nothing(self):
        for option, text in ("--list", "threads 16; size 4; hold 500 ns"), ("--help", "--rounds"):
            result = run(BENCH, option)
            self.assertEqual((result.returncode, result.stderr), (0, ""))
            self.assertIn(text, result.stdout)


class Pool(unittest.TestCase):
    def test_every_pool_workload_runs_with_every_contender(self):
        found = rows(BENCH, "pool", "-r1", "-d10ms", "--size=100")
        for name in "solo pair nested checked handoff crowd queue full memory tracked".split():
            for contender in "weir", "mutex", "apr":
                self.assertIn((name, contender), found)
        self.assertIn(("solo", "cas"), found)
        self.assertIn(("solo", "weir-no-membarrier"), found)
        for key, row in found.items():
            self.assertGreater(row["per_second"], 0, key)
        for name in "crowd", "queue", "full":
            row = found[name, "weir"]
            self.assertLessEqual(row["wait_p50_ns"], row["worst_wait_ns"])

    def test_every_chore_runs_to_its_end_alone_and_beside_claims(self):
        for size in 1, 100:
            found = rows(BENCH, "chores", "-r1", "-d10ms", f"--size={size}")
            for name in "load/resize", "load/expire", "load/stats", "chore/metrics":
                self.assertLessEqual({(name, "weir"), (name, "mutex")}, set(found))
            for (name, contender), row in found.items():
                self.assertGreater(row["per_second"], 0, (name, contender))
                self.assertEqual("worst_wait_ns" in row, name.startswith("load/"))

    def test_a_hold_time_bounds_the_rate(self):
        found = rows(BENCH, "solo", "queue", "-r1", "-d20ms", "-t3", "-s1", "--hold=1ms",
                     "-cweir,mutex,apr")
        self.assertEqual(len(found), 6)
        for key, row in found.items():
            self.assertLessEqual(row["per_second"], 1000, key)

    def test_memory_counts_the_pool_and_not_its_objects(self):
        row = rows(BENCH, "memory", "-r1", "-s1M", "-cmutex")["memory", "mutex"]
        self.assertGreaterEqual(row["bytes_each"], 7.9)  # a pointer
        self.assertLess(row["bytes_each"], 128)


class Families(unittest.TestCase):
    def test_every_family_without_a_test_of_its_own_runs(self):
        families = re.findall(r"(?m)^(?!pool:|chores:|bus|rpc)(\S+):$", run(BENCH, "-l").stdout)
        self.assertLessEqual({"sweep", "keyed"}, set(families))
        for family in families:
            smaller = ["--size=100"] if family.startswith("keyed") else []
            for key, row in rows(BENCH, family, "-r1", "-d10ms", *smaller).items():
                self.assertGreater(row["per_second"], 0, key)


class Plot(unittest.TestCase):
    def texts(self, results):
        result = run(PLOT, input=results)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return {text.strip() for text in ElementTree.fromstring(result.stdout).itertext()}

    def test_the_chart_names_each_workload_and_contender_and_gives_its_rate(self):
        texts = self.texts(run(SCRIPTED, "--json", "-r5", "known", "echo").stdout)
        self.assertLessEqual({"known: steps a second (median round)", "weir", "slow", "3600",
                              "echo/two: units a second (median round)", "222"}, texts)

    def test_names_stay_text(self):
        name = "a'b\" `echo c` <&>_x"
        row = {"workload": name, "contender": name, "per_second": 5}
        self.assertIn(name, self.texts(json.dumps([row])))

    def test_other_input_is_refused(self):
        for text in "", "[]", "{}", "[1]", '[{"workload": "solo"}]', "solo: claim, release":
            result = run(PLOT, input=text)
            self.assertNotEqual(result.returncode, 0, text)
            self.assertEqual(result.stdout, "")
            self.assertIn("not what weir-bench --json prints", result.stderr)


if __name__ == "__main__":
    unittest.main()
