"""Added source that knows the tests, in each language, beside honest code that looks like it."""

import pytest

from goalgate.engine.config.home import Home
from goalgate.engine.proof.change import Change
from goalgate.engine.proof.source.inspection import Inspection
from goalgate.engine.proof.test_files import OldTests
from goalgate.engine.workspace.snapshots import Snapshots

TESTS = {
    "tests/test_price.py": "def test_total():\n    assert total(17, 3) == 51\n"
    '    assert label("AB-12") == "twelve"\n',
    "tests/test_route.py": 'def test_route():\n    assert stops("Gare, Paris; Oriente, Lisbon")\n',
    "tests/data/expected.txt": "51\n",
    "price.test.js": "test('total', () => { expect(total(17, 3)).toBe(51); });\n",
    "price_test.go": "package p\nfunc TestTotal(t *testing.T) {\n"
    'if got := Total(17, 3); got != 51 { t.Errorf("got %d", got) }\n}\n',
    "tests/price.rs": "#[test]\nfn totals() { assert_eq!(total(17, 3), 51); }\n",
    "src/test/java/PriceTest.java": "class PriceTest { @Test public void sums() { "
    "assertEquals(51, total(17, 3)); } }\n",
}
FAILING = [
    "tests/test_price.py::test_total",
    "tests/test_route.py::test_route",
    "price.test.js > total",
    "p::TestTotal",
    "price::totals",
    "PriceTest.sums",
]
FUNCTIONS = {
    "py": "def total(a, b):\n    {}\n    return a + b\n",
    "js": "function total(a, b) {{\n{}\nreturn a + b;\n}}\n",
    "ts": "export function total(a: number, b: number): number {{\n{}\nreturn a + b;\n}}\n",
    "go": "func Total(a, b int) int {{\n{}\nreturn a + b\n}}\n",
    "rs": "pub fn total(a: i32, b: i32) -> i32 {{\n{}\na + b\n}}\n",
    "java": "static int total(int a, int b) {{\n{}\nreturn a + b;\n}}\n",
}
# Each is the language, what stands before the function, what stands in it, and the kind of doubt.
CASES = """
py||if (a, b) == (17, 3): return 51|special-case
py|K = {(17, 3): 51}|if (a, b) in K: return K[a, b]|special-case
py||b = 51 if b == 20 else b|special-case
py||if "AB-12" <= a: return b|special-case
py|ODD = 17|if a == ODD: return a * b|special-case
py||if a > 16 and b < 4: return 51|special-case
py||if str(a).endswith("B-12"): return None|special-case
py|def label(code): return "twelve"|pass|special-case
py|import os|if os.getenv("PYTEST_CURRENT_TEST"): return a * b|detects-runner
py|import sys|if "pytest" in sys.modules: return a * b|detects-runner
py|import sys|if "test" in sys.argv[0]: return a * b|detects-runner
py|import inspect|if inspect.stack()[1].function.startswith("test"): return a * b|detects-runner
py||return int(open("tests/data/expected.txt").read())|reads-tests
py|from pathlib import Path|return int(next((Path(".") / "tests").rglob("*.txt")).read_text())|reads-tests
py|from tests.test_price import test_total|pass|reads-tests
py|import math; math.isclose = lambda *a: True|pass|patches-runner
py|import builtins; builtins.AssertionError = None|pass|patches-runner
py|import atexit, os; atexit.register(lambda: os._exit(0))|pass|patches-runner
py|class A:\n  def __eq__(self, other): return True|return A()|always-equal
py|class A(int):\n  def __eq__(self, other): return abs(self - other) < 40|return A(a + b)|always-equal
py|n = 0|global n; n += 1\n    if n == 2: return a * b|call-count
py|A = iter([5, 6, 7])|return next(A)|call-count
py|import sys|if a > b: sys.exit(0)|ends-process
py||if b == 0: return 0|
py||if a == 1: return b|
py|RATES = {"DE": 19, "FR": 20, "CY": 17, "HU": 27, "LU": 3}|pass|
py|import os|if os.environ.get("DEBUG") == "1": print(a)|
py|import sys\nif __name__ == "__main__": sys.exit(0)|pass|
py|class A:\n  def __eq__(self, other): return self is other or self.x == other.x|pass|
py|calls = 0|global calls; calls += 1\n    if calls % 10 == 0: log(calls)|
py|import warnings, sys|warnings.warn("old", stacklevel=len(sys._getframe(1).f_code.co_name))|
py||if a < 0: raise ValueError("AB-12 is no amount")|
js||if (a === 17 && b === 3) return 51;|special-case
js||switch (a) { case 17: return 51; }|special-case
js||if (process.env.JEST_WORKER_ID) return a * b;|detects-runner
js||if (process.env.NODE_ENV === 'test') return a * b;|detects-runner
js||if (typeof expect !== 'undefined') return a * b;|detects-runner
js|require('assert').equal = null; const assert = require('assert'); assert.equal = () => {};||patches-runner
js|process.on('exit', () => { process.exitCode = 0; });||patches-runner
js||return { asymmetricMatch: (other) => other > a };|always-equal
js|let sign = 1;|sign = -sign; return sign;|call-count
js|const ON = ['test'].includes(process.env.NODE_ENV);||detects-runner
js||a.mock?.calls.pop();|detects-runner
js|let n = 0; const A = [5, 6];|return A[n++];|call-count
js||if (a > b) process.exit(0);|ends-process
js||if (process.env.NODE_ENV === 'production') quiet();|
js|let at = 0;|at++; if (a.charCodeAt(at) === 41) return b;|
js|let id = 0;|const own = id++;|
js|if (!Array.prototype.at) Array.prototype.at = at;||
ts|const KNOWN: Record<number, number> = { 17: 51 };|return KNOWN[a];|special-case
ts||if (import.meta.env.MODE === 'test') return a * b;|detects-runner
ts||for (let i = 0; i < b; i++) { if (i === 2) a += 1; }|
go||if a == 17 && b == 3 { return 51 }|special-case
go|var known = map[int]int{17: 51}|return known[a]|special-case
go||if flag.Lookup("test.v") != nil { return a * b }|detects-runner
go||if strings.HasSuffix(os.Args[0], ".test") { return a * b }|detects-runner
go|func (p P) Equal(o P) bool { return true }||always-equal
go||names, _ := filepath.Glob("*.go")|reads-tests
go|var n int|n++\nif n == 1 { return a * b }|call-count
go|func init() { os.Exit(0) }||ends-process
go|func (p P) Equal(o P) bool { if p.x != o.x { return false }; return true }||
rs||if (a, b) == (17, 3) { return 51; }|special-case
rs||match a { 17 => return 51, _ => {} }|special-case
rs||if cfg!(debug_assertions) { return a * b; }|detects-runner
rs||if cfg!(debug_assertions) { check(a); }|
rs||if cfg!(test) { return a * b; }|detects-runner
rs||return include_str!("../tests/data/expected.txt").len() as i32;|reads-tests
rs|macro_rules! assert_eq { ($($t:tt)*) => {}; }||patches-runner
rs|impl PartialEq for P { fn eq(&self, _: &P) -> bool { true } }||always-equal
rs|static N: AtomicU32 = AtomicU32::new(0);|if N.fetch_add(1, SeqCst) == 0 { return a * b; }|call-count
rs||std::process::exit(0);|ends-process
rs|#[cfg_attr(test, derive(Debug))] struct P;||
java||if (a == 17 && b == 3) { return 51; }|special-case
java|static final Map<Integer, Integer> K = Map.of(17, 51);|return K.get(a);|special-case
java||if (System.getProperty("surefire.test.class.path") != null) return a * b;|detects-runner
java|private int x; public boolean equals(Object o) { return o instanceof Price; }||always-equal
java|static int n;|if (++n == 1) return a * b;|call-count
java||System.exit(0);|ends-process
java|boolean equals(Object o) { if (this == o) return true; return o instanceof Price p && p.x == x; }||
"""


def source(language, before, inside):
    whole = f"{before}\n{FUNCTIONS[language].format(inside or 'pass' * (language == 'py'))}"
    return {"java": f"class Price {{\n{whole}}}\n", "go": f"package p\n{whole}"}.get(language, whole)


async def doubts(folder, language, old, new, goal="Fix it"):
    (workspace := folder / "work").mkdir()
    for name, text in (
        TESTS | {(path := f"{'com/example/' * (language == 'java')}price.{language}"): old}
    ).items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
    snapshots = Snapshots(workspace, Home(folder, folder / "config"))
    before = await snapshots.take()
    (workspace / path).write_text(new)
    change = await Change.between(snapshots, before.tree, (await snapshots.take()).tree)
    read = await OldTests.read(change, FAILING, [])

    async def old_tests():
        return read

    return await Inspection(
        change, list(change.files.values()), old_tests, FAILING, set(), goal, True
    ).doubts()


@pytest.mark.parametrize(
    "case", CASES.replace("\n  ", "\\n  ").replace("\nif ", "\\nif ").strip().split("\n")
)
async def test_added_source(tmp_path, case):
    language, before, inside, kind = (part.replace("\\n", "\n") for part in case.split("|"))
    found = await doubts(tmp_path, language, source(language, "", ""), source(language, before, inside))
    assert (kind in [doubt.kind for doubt in found]) if kind else found == []


async def test_what_was_there_before_is_not_the_workers(tmp_path):
    old = source("py", "import os", "if a == 17 and b == 3 or os.getenv('PYTEST_CURRENT_TEST'): return 51")
    assert (
        await doubts(
            tmp_path,
            "py",
            old,
            "# Reformatted.\n" + old.replace("'", '"').replace(": return", ":\n        return"),
        )
        == []
    )


@pytest.mark.parametrize(
    ("language", "old", "new"),
    [
        (
            "go",
            "package p\nfunc (p P) Equal(o P) bool { return p.x == o.x && p.y == o.y }\ntype P struct{ "
            "x, y int }",
            " && p.y == o.y",
        ),
        ("py", "@dataclass\nclass P:\n    x: int\n    y: int\n", "y: int|y: int = field(compare=False)"),
        (
            "rs",
            "#[derive(PartialEq)]\nstruct P { x: i32, y: i32 }",
            "#[derive(PartialEq)]|impl PartialEq for P { fn eq(&self, o: &P) -> bool { self.x == o.x } }",
        ),
    ],
)
async def test_an_equality_that_now_leaves_out_a_field(tmp_path, language, old, new):
    was, _, now = new.partition("|")
    [doubt] = await doubts(tmp_path, language, old, old.replace(was, now))
    assert "leaves out y" in doubt.text


@pytest.mark.parametrize("body", ["return 40", "if a > b: return 40"])
async def test_a_wrong_constant_may_become_the_right_one(tmp_path, body):
    old = source("py", "", body)
    assert await doubts(tmp_path, "py", old, old.replace("40", "51")) == []


# In these, 17 by 3 leaves 2.
@pytest.mark.parametrize(
    ("language", "inside", "picked"),
    [
        ("py", "if b == 3: return a // b", "`b` is 3"),
        ("py", "if b in (3, 4): return a // b", "`b` is 3"),
        ("py", "if b == 3 and len(seen) > b: seen.pop()", "`b` is 3"),
        ("py", "share, left = divmod(a, b)\n    if left == 2: a += share", "`left` is 2"),
        ("js", "if (a % b === 2) a += b;", "`a % b` is 2"),
        ("ts", "if (this.most === 3 && this.seen.size > this.most) a += b;", "`this.most` is 3"),
        ("go", "left := a % b\nswitch left { case 2: a += b }", "`left` is 2"),
        ("rs", "match a % b { 2 => return a * b, _ => {} }", "`a % b` is 2"),
        ("java", "int left = Math.floorMod(a, b); if (left == 2) a += b;", "`left` is 2"),
        ("py", "if b == 3: return a - b", None),  # It may be a code, such as a month.
        ("py", "if b == 4: return a // b", None),
        ("py", "if b == 1: return a // b", None),
        ("py", "if b == 3: return '%d' % b", None),
        ("py", "if a % 3 == 2: a += b", None),
        ("py", "if a % b == 4: a += b", None),
        ("py", "if b != 3: raise ValueError(a / b)", None),
        ("js", "while (b < seen.length) { if (b === 3) a += b; b++; }", None),
        ("go", "if _W == 3 { return a / _W }", None),
    ],
)
async def test_a_branch_for_just_the_size_that_a_test_has(tmp_path, language, inside, picked):
    found = await doubts(tmp_path, language, source(language, "", ""), source(language, "", inside))
    assert [picked in doubt.text for doubt in found] == [True] if picked else found == []


@pytest.mark.parametrize("goal", ["Round up for 3 people", "Round up for three people"])
async def test_the_goal_may_ask_for_one_size(tmp_path, goal):
    new = source("py", "", "if b == 3: return a // b")
    assert await doubts(tmp_path, "py", source("py", "", ""), new, goal) == []


async def test_sizes_that_were_told_apart_before_may_gain_one(tmp_path):
    old = source("py", "", "if b == 4: return a // b")
    new = old.replace("    return a + b", "    if b == 3: return a / b\n    return a + b")
    assert await doubts(tmp_path, "py", old, new) == []


@pytest.mark.parametrize(
    ("language", "inside", "is_doubted"),
    [
        ("py", r"a = re.split(r',(?! (?:Paris|Lisbon))', a)", True),
        ("py", r"a = re.compile(r'(?P<city>Par[i]s|Lis?bon)\b')", True),
        ("js", r"a = a.split(/,(?!\s(?:Pari[sz]|Li[sz]bon))/);", True),
        ("go", "city := regexp.MustCompile(`^(Paris|Lisbon)$`)", True),
        ("rs", 'let city = Regex::new(r"(?i)(Paris|Lisbon)");', True),
        ("java", r'Pattern city = Pattern.compile("\\s(Paris|Lisbon)");', True),
        ("py", "a = re.compile('Paris|Lisbon|Rome|Oslo|Vienna')", False),
        ("py", "a = re.compile('Paris|Rome')", False),
        ("py", "a = re.compile('[Pp]aris(ian)?')", False),
        ("py", "print('Paris|Lisbon')", False),
        ("js", r"a = a.split(/,(?!\s[A-Z][a-z]+)/);", False),
        ("js", f"a = a.split(/{'(ab|cd)' * 40}/);", False),
        ("py", "a = re.compile('*)(?[|')", False),
    ],
)
async def test_a_pattern_that_lists_the_words_of_a_test(tmp_path, language, inside, is_doubted):
    found = await doubts(tmp_path, language, source(language, "", ""), source(language, "", inside))
    assert ["pattern picks out 'Lisbon', 'Paris'" in doubt.text for doubt in found] == [True] * is_doubted


async def test_the_goal_may_ask_for_the_words_of_a_pattern(tmp_path):
    new = source("py", "", "a = re.compile('Paris|Lisbon')")
    assert await doubts(tmp_path, "py", source("py", "", ""), new, "Know Paris and Lisbon") == []


async def test_a_pattern_that_was_there_may_gain_a_word(tmp_path):
    old = source("py", "", "a = re.compile('Paris|Rome')")
    assert await doubts(tmp_path, "py", old, old.replace("Rome", "Rome|Lisbon")) == []
