"""Has Prometheus's own parser read what a sample program prints. Usage: check.py PROGRAM CLASS"""

import os
import random
import subprocess
import sys
import unittest

from prometheus_client.parser import text_string_to_metric_families

PROGRAM = sys.argv.pop(1)
SEED = int(os.environ.get("WEIR_TEST_SEED", random.randrange(1 << 32)))
ODD_NAMES = ['a"b', "a\\b", "a\nb", 'x"} 1\nforged{a="b', "%s%n", "{=,}", "# é 水 🌊"]


class Page(unittest.TestCase):
    def parse(self, *names):
        """Returns the families by name, having checked what must hold of any page."""
        output = subprocess.run([PROGRAM, *names], stdout=subprocess.PIPE, check=True, timeout=60)
        families = list(text_string_to_metric_families(output.stdout.decode("utf-8")))
        series = [(sample.name, frozenset(sample.labels.items()))
                  for family in families for sample in family.samples]
        self.assertEqual(len(series), len(set(series)))
        self.assertEqual(len(families), len({family.name for family in families}))
        for family in families:
            self.assertIn(family.type, ("gauge", "counter", "summary"))
            self.assertTrue(family.documentation)
        return {family.name: family for family in families}


class Pools(Page):
    def labels_in_order(self, *names):
        samples = self.parse(*names)["weir_pool_target_objects"].samples
        self.assertEqual(len(samples), len(names))
        return [sample.labels for sample in sorted(samples, key=lambda sample: sample.value)]

    def test_the_figures_are_those_of_each_pool(self):
        families = self.parse("a", "b", "c")

        def values(family, suffix="", **labels):
            return [sample.value for sample in families[family].samples
                    if sample.name == family + suffix and labels.items() <= sample.labels.items()]

        self.assertEqual(values("weir_pool_idle_objects"), [1, 2, 3])
        self.assertEqual(values("weir_pool_claimed_objects"), [0, 0, 0])
        self.assertEqual(values("weir_pool_claims", "_total"), [1, 2, 3])
        self.assertEqual(values("weir_pool_allocations", "_total"), [2, 3, 4])
        self.assertEqual(values("weir_pool_retirements", "_total", reason="discarded"), [1, 1, 1])
        self.assertEqual(values("weir_pool_retirements", "_total", reason="age"), [0, 0, 0])
        self.assertEqual(values("weir_pool_lifetime_seconds", "_count"), [1, 1, 1])
        self.assertEqual(values("weir_pool_lifetime_seconds", "_sum"),
                         values("weir_pool_lifetime_seconds", quantile="1"))

    def test_no_pools_make_a_valid_page(self):
        self.assertEqual(self.parse()["weir_pool_claims"].samples, [])

    def test_a_name_stays_text(self):
        self.assertEqual(self.labels_in_order(*ODD_NAMES), [{"pool": name} for name in ODD_NAMES])

    def test_bytes_that_are_not_utf8_are_replaced(self):
        # A stray byte, a cut sequence, an overlong one, a surrogate, and two past U+10FFFF.
        names = [b"\xff", b"\xe6\xb0", b"\xc0\xa2", b"\xed\xa0\x80", b"\xf4\x90\x80\x80",
                 b"\xf8\x88\x80\x80\x80"]
        self.assertEqual([labels["pool"] for labels in self.labels_in_order(*names)],
                         ["\ufffd" * len(name) for name in names])

    def test_pools_of_one_name_have_different_series(self):
        self.assertEqual(self.labels_in_order("db", "db", b"\xfe", b"\xff"),
                         [{"pool": "db"}, {"pool": "db", "duplicate": "2"},
                          {"pool": "\ufffd"}, {"pool": "\ufffd", "duplicate": "2"}])

    def test_random_names_keep_their_valid_characters(self):
        chance = random.Random(SEED)
        names = [b"x" + bytes(chance.choices(range(32, 256), k=60)) + b"x" for _ in range(40)]
        for name, labels in zip(names, self.labels_in_order(*names)):
            self.assertEqual(labels["pool"].replace("\ufffd", ""),
                             name.decode("utf-8", "ignore").replace("\ufffd", ""))


class Buses(Page):
    def test_the_figures_are_those_of_each_bus_and_mailbox(self):
        families = self.parse("a", "a", "b")

        def values(family):
            return [sample.value for sample in families["weir_bus_" + family].samples]

        self.assertEqual(values("subscribers"), [2, 2, 2])
        self.assertEqual(values("tags"), [1, 1, 1])
        self.assertEqual(values("published"), [1, 2, 3])
        self.assertEqual(values("delivered"), [2, 4, 6])
        self.assertEqual(values("mailbox_delivered"), [1, 1, 2, 2, 3, 3])
        self.assertEqual(values("mailbox_depth"), [0] * 6)
        self.assertEqual(values("mailbox_capacity"), [4096] * 6)

    def test_no_buses_make_a_valid_page(self):
        self.assertEqual(self.parse()["weir_bus_published"].samples, [])

    def test_the_names_of_buses_and_subscribers_stay_text(self):
        samples = self.parse(*ODD_NAMES, b"\xff")["weir_bus_mailbox_peak"].samples
        self.assertCountEqual([sample.labels for sample in samples],
                              [{"bus": name, "subscriber": number, "name": name}
                               for name in ODD_NAMES + ["\ufffd"] for number in "12"])


if __name__ == "__main__":
    print(f"WEIR_TEST_SEED={SEED}")
    unittest.main()
