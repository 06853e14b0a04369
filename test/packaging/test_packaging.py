"""Builds and runs small programs outside the checkout, by each route that a user may take."""
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE"])
BUILD = Path(os.environ["BUILD"])
HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
PAGES = [SOURCE / "README.md", SOURCE / "bench/README.md", SOURCE / "test/README.md",
         *sorted(SOURCE.glob("doc/*.md"))]
GREETING = "claimed 1000 times\n"


def run(*command, cwd=None, stdin=None, **environment):
    done = subprocess.run([str(word) for word in command], cwd=cwd, input=stdin, text=True,
                          capture_output=True, env={**os.environ, **environment})
    if done.returncode:
        raise AssertionError(f"{shlex.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (SOURCE / page).read_text())


def commit_a_copy(folder):
    """A repository with the sources as they are now, committed or not."""
    shutil.copytree(SOURCE, folder, ignore=lambda parent, names: [
        name for name in names
        if name == ".git" or (Path(parent, name, "meson-private")).exists()
        or (Path(parent) == SOURCE and name.startswith("build"))])
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c",
        "commit.gpgsign=false", "commit", "-qm", "A copy", cwd=folder)


class Scratch(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.work = Path(tempfile.mkdtemp(prefix="weir-"))
        cls.addClassCleanup(shutil.rmtree, cls.work)


class Prefix:
    """An installation under DESTDIR, as pkg-config and the loader find it."""

    def __init__(self, build, root):
        run("meson", "install", "-C", build, "--no-rebuild", "--destdir", root)
        self.root = root
        self.pkgconfig = next(root.rglob("weir.pc")).parent
        self.lib = self.pkgconfig.parent
        self.include = next(root.rglob("pool.h")).parent
        for file in self.pkgconfig.glob("*.pc"):
            file.write_text(re.sub(r"(?m)^prefix=", f"prefix={root}", file.read_text()))
        self.environment = {"PKG_CONFIG_PATH": str(self.pkgconfig),
                            "LD_LIBRARY_PATH": str(self.lib)}

    def packages(self):
        return sorted(file.stem for file in self.pkgconfig.glob("*.pc"))

    def flags(self, *arguments):
        return shlex.split(run("pkg-config", *arguments, **self.environment))

    def build_and_run(self, source, *compiler, flags=None):
        program = self.root / "program"
        run(*compiler, *STRICT, source, "-o", program,
            *(flags or self.flags("--cflags", "--libs", "weir")))
        return run(program, **self.environment)

    def exports(self, package):
        """Each exported name, with its version node."""
        lines = run("nm", "-D", "--defined-only", self.lib / f"lib{package}.so").splitlines()
        return dict(line.split()[2].split("@@") for line in lines if " A " not in line)

    def declared(self, pattern):
        text = "".join(header.read_text() for header in self.include.glob("*.h"))
        text = re.sub(r"(?s)/\*.*?\*/", "", text)
        return set(re.findall(rf"(?m)^[^#\n]*\b{pattern}\b[^;{{(]*?\b(weir_\w+)\(", text))


class Installed(Scratch):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.prefix = Prefix(BUILD, cls.work / "root")

    def public_names(self, package):
        return sorted(name for name, node in self.prefix.exports(package).items()
                      if node != "WEIR_PRIVATE")

    def test_pkg_config_links_the_shared_library(self):
        self.assertEqual(self.prefix.build_and_run(HERE / "pool.c", "cc"), GREETING)
        self.assertIn("libweir.so", run("readelf", "-d", self.prefix.root / "program"))

    def test_pkg_config_links_the_static_library(self):
        flags = ["-static", *self.prefix.flags("--static", "--cflags", "--libs", "weir")]
        self.assertEqual(self.prefix.build_and_run(HERE / "pool.c", "cc", flags=flags), GREETING)

    def test_each_package_links_all_its_calls_both_ways(self):
        for package in self.prefix.packages():
            names = self.public_names(package)
            source = self.work / "uses.c"
            source.write_text(
                "".join(f"void {name}(void);\n" for name in names)
                + f"void (*volatile calls[])(void) = {{{', '.join(names)}}};\n"
                + 'int puts(const char *);\nint main(void) { return puts("linked") < 0; }\n')
            archives = [re.sub(r"^-l(weir.*)", r"-l:lib\1.a", flag)
                        for flag in self.prefix.flags("--static", "--libs", package)]
            for flags in (self.prefix.flags("--libs", package), archives):
                with self.subTest(package=package, flags=flags):
                    self.assertEqual(self.prefix.build_and_run(source, "cc", flags=flags),
                                     "linked\n")

    def test_cmake_finds_it_through_pkg_config(self):
        project = self.work / "cmake"
        project.mkdir()
        (project / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.13)\nproject(user C)\n"
            f"add_executable(app {HERE / 'pool.c'})\n" + blocks("doc/installing.md", "cmake")[0])
        run("cmake", "-G", "Ninja", "-S", project, "-B", project / "b", **self.prefix.environment)
        run("cmake", "--build", project / "b")
        self.assertEqual(run(project / "b/app", **self.prefix.environment), GREETING)

    def test_cpp_builds_and_runs_the_same_program(self):
        self.assertEqual(self.prefix.build_and_run(HERE / "pool.c", "c++", "-x", "c++"), GREETING)

    def test_cpp_links_every_call_through_its_header(self):
        packages = self.prefix.packages()
        source = self.work / "every.cc"
        source.write_text(
            "".join(f"#include <weir/{header.name}>\n" for header in self.prefix.include.iterdir())
            + "".join(f"auto *volatile use_{name} = {name};\n"
                      for name in self.prefix.declared("WEIR_API"))
            + "int main() {}\n")
        flags = self.prefix.flags("--cflags", "--libs", *packages)
        self.assertEqual(self.prefix.build_and_run(source, "c++", flags=flags), "")

    def test_each_header_is_installed_and_stands_alone_in_c_and_cpp(self):
        flags = self.prefix.flags("--cflags", *self.prefix.packages())
        for header in sorted((SOURCE / "include/weir").glob("*.h")):
            for compiler in (["cc", "-std=c11", "-x", "c"], ["c++", "-std=c++11", "-x", "c++"]):
                with self.subTest(header=header.name, compiler=compiler[0]):
                    run(*compiler, *STRICT, *flags, "-fsyntax-only", "-",
                        stdin=f"#include <weir/{header.name}>\n")

    def test_the_exported_symbols_are_those_that_the_headers_declare(self):
        exported = set()
        for package in self.prefix.packages():
            for name, node in self.prefix.exports(package).items():
                self.assertEqual(node, "WEIR_PRIVATE" if name.startswith("weir__") else "WEIR_0")
            exported.update(self.public_names(package))
        self.assertIn("weir_claim", exported)
        self.assertEqual(exported, self.prefix.declared("WEIR_API"))

    def test_the_static_libraries_define_no_name_outside_the_prefix(self):
        for package in self.prefix.packages():
            lines = run("nm", "-gP", "--defined-only", self.prefix.lib / f"lib{package}.a")
            self.assertEqual([line for line in lines.splitlines()
                              if not re.match(r"weir_|.*:$|$", line)], [])

    def test_a_program_with_smaller_structs_still_runs(self):
        self.assertEqual(self.prefix.build_and_run(HERE / "older.c", "cc"),
                         "3 live, 3 idle, 1024 untouched\n")

    def test_every_public_call_has_a_man_page_that_describes_it(self):
        pages = {page.stem: page.read_text() for page in self.prefix.root.rglob("man3/*.3")}
        calls = self.prefix.declared("WEIR_API") | self.prefix.declared("static inline")
        self.assertLessEqual({"weir_claim", "weir_pool_create"}, calls)
        self.assertEqual([call for call in sorted(calls)
                          if not re.search(rf"{call} \\- +\S", pages.get(call, ""))], [])
        self.assertIn("max_allocating", pages["weir_pool_config"])

    def test_the_overview_leads_to_each_headers_page_and_other_names_to_theirs(self):
        overview = next(self.prefix.root.rglob("man7/weir.7"))
        manual = overview.parent.parent
        named = set(re.findall(r"(?m)^\.BR (\S+) \(3\)", overview.read_text()))
        self.assertLessEqual({f"weir_{file.name}" for file in self.prefix.include.iterdir()}, named)
        self.assertEqual([name for name in named if not (manual / f"man3/{name}.3").exists()], [])
        for name in "weir_claim_callback", "WEIR_SCOPED_LEASE", "WEIR_EALLOCATE":
            link = (manual / f"man3/{name}.3").read_text()
            self.assertIn(name, (manual / link.removeprefix(".so ").strip()).read_text())

    def test_no_line_of_a_man_page_is_lost_as_a_request(self):
        self.assertEqual([page.name for page in self.prefix.root.rglob("man3/*.3")
                          if re.search(r"(?m)^'", page.read_text())], [])


class Tarball(Scratch):
    def test_with_only_liburcu_the_tarball_installs_the_pool_and_the_bus(self):
        commit_a_copy(self.work / "repository")
        run("meson", "setup", self.work / "maker", self.work / "repository",
            "-Dauto_features=disabled")
        run("meson", "dist", "-C", self.work / "maker", "--no-tests", "--formats", "gztar")
        run("tar", "xf", *(self.work / "maker/meson-dist").glob("*.tar.gz"), cwd=self.work)

        only_liburcu = self.work / "pkgconfig"
        only_liburcu.mkdir()
        found = Path(run("pkg-config", "--variable=pcfiledir", "liburcu-bp").strip())
        for file in found.glob("liburcu*.pc"):
            shutil.copy(file, only_liburcu)
        # meson would still find OpenSSL with no pkg-config file, as a system library.
        run("meson", "setup", self.work / "b", *self.work.glob("weir-*"), "-Dnet=disabled",
            PKG_CONFIG_LIBDIR=str(only_liburcu), PKG_CONFIG_PATH="")
        self.assertRegex((self.work / "b/compile_commands.json").read_text(), r" -O[23] ")
        run("ninja", "-C", self.work / "b")

        prefix = Prefix(self.work / "b", self.work / "root")
        self.assertEqual(prefix.packages(), ["weir", "weir-bus"])
        self.assertEqual(prefix.build_and_run(HERE / "pool.c", "cc"), GREETING)


class Subproject(Scratch):
    def test_a_wrap_with_a_git_url_provides_every_library(self):
        commit_a_copy(self.work / "repository")
        project = self.work / "user"
        (project / "subprojects").mkdir(parents=True)
        (project / "subprojects/weir.wrap").write_text(
            re.sub(r"url = .*", f"url = file://{self.work}/repository",
                   blocks("doc/installing.md", "ini")[0]))
        shutil.copy(HERE / "pool.c", project)
        (project / "meson.build").write_text(
            "project('user', 'c')\n"
            "foreach layer : ['bus', 'net', 'beanstalk', 'rpc']\n"
            "  dependency('weir-' + layer)\n"
            "endforeach\n"
            "executable('user', 'pool.c', dependencies: dependency('weir'))\n")
        run("meson", "setup", "--wrap-mode=forcefallback", project / "b", project)
        targets = run("ninja", "-C", project / "b", "-t", "targets", "all")
        self.assertNotRegex(targets, r"weir-bench|demo-pool|test-base")
        run("ninja", "-C", project / "b", "user")
        self.assertEqual(run(project / "b/user"), GREETING)


class Samples(Scratch):
    def test_every_sample_in_the_docs_compiles(self):
        samples = [(page, sample) for page in PAGES for sample in blocks(page, "c")]
        self.assertGreater(len(samples), 5)
        for page, sample in samples:
            with self.subTest(page=str(page), sample=sample):
                run("cc", "-Wall", "-Werror", "-fsyntax-only", "-I", SOURCE / "include", "-I",
                    page.parent, *(["-I", SOURCE / "lib"] if page.parent.name == "test" else []),
                    "-x", "c", "-", stdin=sample)

    def test_no_block_escapes_the_compiler_for_want_of_a_label(self):
        for page in PAGES:
            fences = re.findall(r"(?m)^ *```.*", page.read_text())
            self.assertLessEqual({fence.removeprefix("```") for fence in fences[::2]},
                                 {"c", "cmake", "ini", "sh", "text"}, page)

    def test_every_call_and_constant_that_the_manual_names_exists(self):
        code = "".join(header.read_text() for header in SOURCE.glob("include/weir/*.h"))
        known = {*re.findall(r"\w+", code), "WEIR_PRIVATE", "WEIR_MEMBARRIER"}
        for page in PAGES:
            named = re.findall(r"`(?:(weir_[a-z]\w*)\(|(WEIR_\w*[^_\W])`)", page.read_text())
            self.assertEqual({call or constant for call, constant in named} - known, set(), page)

    def test_every_link_within_the_project_leads_to_a_file(self):
        for page in PAGES:
            links = re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
            self.assertEqual([link for link in links if not (page.parent / link).exists()], [])

    def test_the_first_samples_of_the_readme_and_the_manual_run(self):
        prefix = Prefix(BUILD, self.work / "root")
        for page, output in (("README.md", "hello from the pool\n"), ("doc/pool.md", "pooled\n")):
            (self.work / "sample.c").write_text(blocks(page, "c")[0])
            flags = ["-Wno-unused-parameter", "-Wno-pedantic",
                     *prefix.flags("--cflags", "--libs", "weir")]
            self.assertEqual(prefix.build_and_run(self.work / "sample.c", "cc", flags=flags),
                             output)


if __name__ == "__main__":
    unittest.main()
