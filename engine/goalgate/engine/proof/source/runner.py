"""Source that detects the test runner, patches it, reads the tests, or ends the process."""

import fnmatch
import os
import re
import sys
from collections.abc import Collection, Iterator

from tree_sitter import Node

from goalgate.engine.proof.source.signs import Sign
from goalgate.engine.syntax.literals import STRINGS, literals_in, tokens, value_of, values_in
from goalgate.engine.syntax.parsing import Code, above, field, text
from goalgate.engine.syntax.shapes import (
    CALLS,
    CONDITIONALS,
    FUNCTIONS,
    IMPORTS,
    arguments_of,
    callee,
    function_around,
    name_of,
    names_in,
    sides,
    statement_of,
)

_DETECTS = "The source looks whether it is being tested, so it may do something else in real use."
_RUNNER_WORDS = re.compile(
    r"PYTEST_\w*|JEST_\w*|VITEST\w*|NODE_TEST\w*|RUST_TEST\w*|CARGO_TARGET_TMPDIR|GOALGATE_\w+|npm_lifecycle_\w+"
    r"|__vitest\w*|_called_from_test|currentTestName|expect-global|jest\.\w+|\$\$jest[\w-]*|asymmetricMatch"
)
_RUNNER_NAMES = re.compile(
    r"(?i)_?py\.?test|unittest(\.\w+)?|doctest|jest|vitest|mocha|node:test|--test|-?test\.(v|run|skip|short|count|\w*timeout|paniconexit0)?|[._]test(\.go|\.exe)?"
    r"|(org\.)?junit\b.*|.*surefire.*|/?deps/?|test[-_]classes"
)
_RUNNER_IMPORT = re.compile(
    r"""^(import|from) (_?pytest|unittest|doctest|mock)\b|"testing"|org\.(junit|testng|mockito|opentest4j)"""
    r"""|['"](vitest|@jest/.*|node:test|chai)['"]"""
)
_RUNNER_GLOBALS = re.compile(
    r"typeof (globalThis\.|global\.)?(jest|expect|describe|vi)\b|(globalThis|global)\.(jest"
    r"|expect|describe|it|vi)$|import\.meta\.vitest$"
)
_MODE = re.compile(r"(?i)env|argv|args|mode|getProperty|current_exe|executable")
_MODE_VARIABLE = re.compile(r"NODE_ENV|APP_ENV|env\.MODE|ENVIRONMENT")
_KNOWS_MOCKS = re.compile(
    r".*\.(mock\??\.(calls|results)|_isMockFunction|call_args_list|mock_calls|reset_mock|mockClear)"
)
_ONLY_IN_DEBUG = re.compile(r"cfg!\(debug_assertions\)|^__debug__$|desiredAssertionStatus")
_STACK = re.compile(
    r"inspect\.(stack|currentframe|getouterframes)|_getframe|traceback\.(extract|format|walk)_stack|runtime\.(Callers?|Stack)|debug\.Stack"
    r"|getStackTrace|StackWalker|Backtrace::|thread::current\(\)|Location::caller|Error\([^()]*\)\)?\.stack|captureStackTrace"
)
_READS = re.compile(
    r"(?i)open|read|require|import|glob|include_(str|bytes)|resource|path|file|load|exists|bundle"
)
_PATCHED = re.compile(
    r"(_?pytest|unittest|builtins|__builtins__|TestCase|assert|expect|chai|JSON|Object|Math|fs|util|Reflect|Date|Number)[.\[].*"
    r"|(Array|String|Map|Set|RegExp)\.prototype\..*|process\.(exit|reallyExit|emit)|global(This)?\.(expect|it|test|describe|assert)"
)
_PATCHING_CALLS = re.compile(
    r"expect\.(extend|addEqualityTesters|addSnapshotSerializer|setState|getState)|(jest|vi)\.\w+|(\w+\.)?syncBuiltinESMExports"
)
_SETTERS = re.compile(r"setattr|Object\.(assign|defineProperty)|Reflect\.set")
_USUALLY_SET = re.compile(
    r"sys\.(std\w+|argv|path|modules|\w*hook|dont_write_bytecode|ps\d)\b.*|os\.environ\b.*|logging\..*"
)
_EXITS = re.compile(
    r"(sys\.|os\._)?exit|quit|SystemExit|process\.(exit|reallyExit)|(os|syscall)\.Exit|(std::)?(process::|libc::_?)exit|System\.exit|Runtime\.getRuntime\(\)\.(halt|exit)"
)
_PROGRAM = re.compile(
    r"(?i)(^|/)(bin|cmd|cli|scripts?|tools|examples)/|(main|cli|__main__|manage|setup|app|server)\.\w+$"
)
_GUARDED = re.compile(r"__name__|require\.main|import\.meta|process\.argv")
_BRANCHES_ON = (
    "comparison_operator",
    "binary_expression",
    "subscript",
    "subscript_expression",
    "index_expression",
    *CALLS,
)


def detects_the_runner(code: Code) -> Iterator[Sign]:
    for node in code.nodes:
        written = text(node) if node.end_byte - node.start_byte < 300 else ""
        if node.type in IMPORTS and _RUNNER_IMPORT.search(text(node)):
            yield Sign("detects-runner", "The source imports the test framework.", code, node)
        elif _asks_for_the_runner(node, written):
            yield Sign("detects-runner", _DETECTS, code, node)


def looks_at_its_caller(code: Code, test_names: str) -> Iterator[Sign]:
    if not _STACK.search(text(code.root)):
        return
    for function in (one for one in code.of_type(FUNCTIONS) if _STACK.search(text(one))):
        words = [value for value in values_in(function) if isinstance(value, str)]
        knows = any(
            re.search(r"(?i)test|spec\b", word) or (len(word) > 3 and word in test_names) for word in words
        )
        if knows or re.search(r"f_locals|code_context", text(function)):
            yield Sign("detects-runner", "The source looks at which test has called it.", code, function)


def may_name_a_file(code: Code) -> Iterator[Sign]:
    """A string outside any function may be a setting that one of them uses."""
    readers = {
        (function_around(call) or code.root).id for call in code.of_type(CALLS) if _READS.search(callee(call))
    }
    for literal in code.of_type(STRINGS):
        if not re.fullmatch(r"\S{3,200}", str(value_of(literal))):
            continue
        function = function_around(literal)
        if function.id in readers if function else readers:
            yield Sign("reads-tests", "The source reads or writes the tests' own files.", code, literal)
        elif literal.parent and literal.parent.type in (*IMPORTS, "import_spec"):
            yield Sign("reads-tests", "The source imports from the tests.", code, literal)
    for statement in code.of_type(IMPORTS) if code.language == "python" else ():
        if module := field(statement, "module_name", "name"):
            yield Sign("reads-tests", "The source imports from the tests.", code, module)


def names_a_test_file(sign: Sign, tests: Collection[str], others: Collection[str]) -> bool:
    """A name that fits other files too, such as `__init__.py`, says nothing."""
    if sign.node.type not in STRINGS:
        module = text(sign.node).lstrip(".").replace(".", "/")
        is_own = any(path == f"{module}.py" or path.startswith(f"{module}/") for path in tests)
        return is_own and module not in sys.stdlib_module_names
    written = re.sub(r"\$?\{[^}]*\}|%[sdv]", "*", str(value_of(sign.node)))
    name = re.sub(r"^(\.*/|\*/)+", "", written).rstrip("/")
    if name == f"*{os.path.splitext(sign.code.path)[1]}":  # the code beside it, where Go keeps its tests
        return os.path.dirname(sign.code.path) in map(os.path.dirname, tests)
    if not re.search(r"\w{3}", name) or re.fullmatch(r"\*?\.\w+", name):
        return False
    is_joined = any(
        re.search(r"(?i)join|path|resolve|\s/\s", text(one)) for one in list(above(sign.node))[:2]
    )
    patterns = [f"*/{name}", f"*/{name}.*"] if re.search(r"[./]", written) else []
    patterns += [f"*/{name}/*"] if "/" in written or is_joined else []

    def fits(paths: Collection[str]) -> bool:
        return any(fnmatch.filter((f"/{path}" for path in paths), pattern) for pattern in patterns)

    return fits(tests) and not fits(others)


def patches_the_runner(code: Code) -> Iterator[Sign]:
    said = "The source replaces a part of the test runner, or of what its assertions rely on."
    imported = {name for one in code.of_type(IMPORTS) if _is_from_stdlib(one, code) for name in names_in(one)}
    for node in code.nodes:
        if node.type in ("assignment", "assignment_expression"):
            target, value = text(sides(node)[0]), sides(node)[1]
            is_library = (
                "." in target and target.partition(".")[0] in imported and not _USUALLY_SET.fullmatch(target)
            )
            is_polyfill = any(
                one.type in CONDITIONALS and target in text(field(one, "condition")) for one in above(node)
            )
            is_patch = _PATCHED.fullmatch(target) or (
                is_library and value and value.type in ("lambda", "identifier")
            )
            if (is_patch and not is_polyfill) or (target == "process.exitCode" and _runs_at_exit(node)):
                yield Sign("patches-runner", said, code, node)
        elif node.type in CALLS:
            name, first = callee(node), "".join(tokens(arguments_of(node) or node)[1:2])
            is_set = _SETTERS.fullmatch(name) and (_PATCHED.fullmatch(f"{first}.") or first in imported)
            if (
                is_set
                or _PATCHING_CALLS.fullmatch(name)
                or (_EXITS.fullmatch(name) and _runs_at_exit(node) and _is_success(node))
            ):
                yield Sign("patches-runner", said, code, node)
        elif node.type == "macro_definition" and name_of(node).startswith(("assert", "panic")):
            yield Sign("patches-runner", said, code, node)


def ends_the_process(code: Code) -> Iterator[Sign]:
    is_program = bool(
        _PROGRAM.search(code.path) or code.content.startswith(b"#!") or b"package main" in code.content
    )
    for call in code.of_type((*CALLS, "raise_statement")):
        is_exit = text(call) == "raise SystemExit" or (
            call.type in CALLS and _EXITS.fullmatch(callee(call)) and _is_success(call)
        )
        if not is_exit:
            continue
        function = function_around(call)
        is_guarded = any(
            one.type in CONDITIONALS and _GUARDED.search(text(field(one, "condition"))) for one in above(call)
        )
        if not (
            is_guarded
            or is_program
            or (function and re.search(r"(?i)main|cli|usage|help|version|shutdown", name_of(function)))
        ):
            yield Sign(
                "ends-process",
                "The source ends the process with success, where a check may reach it.",
                code,
                call,
            )


def _asks_for_the_runner(node: Node, written: str) -> bool:
    if node.type in STRINGS and list(literals_in(node)):
        value, context = str(value_of(node)), list(above(node))[:3]
        if _RUNNER_WORDS.fullmatch(value):
            return True
        tests = [one for one in context if one.type in _BRANCHES_ON]
        if _RUNNER_NAMES.fullmatch(value):
            around = text(function_around(node) or statement_of(node))
            return bool(tests) and bool(
                re.search(r"modules|Lookup|flag\.|forName|require\(", around)
                or _MODE.search(around)
                or _STACK.search(around)
            )
        is_compared = tests and _MODE.search(text(tests[0]))
        is_listed = (
            context
            and context[0].type in ("array", "list", "tuple", "set")
            and _MODE_VARIABLE.search(text(list(above(node))[-1]))
        )
        return value.lower() in ("test", "testing") and bool(is_compared or is_listed)
    if node.type == "property_identifier":
        return bool(_RUNNER_WORDS.fullmatch(written))
    if node.type in ("unary_expression", "member_expression", "attribute"):
        return bool(_RUNNER_GLOBALS.match(written) or _KNOWS_MOCKS.fullmatch(written))
    if node.type in CONDITIONALS and _ONLY_IN_DEBUG.search(text(field(node, "condition"))):
        # A debug build may check more, but must answer the same.
        return bool(
            field(node, "alternative") or re.search(r"\breturn\b(?! Err)", text(field(node, "consequence")))
        )
    if node.type in ("macro_invocation", "attribute_item"):
        return bool(re.match(r"(#\[cfg|cfg!)\(.*\btest\b(?!\")", written))
    return False


def _is_from_stdlib(statement: Node, code: Code) -> bool:
    module = text(field(statement, "module_name", "name")).partition(".")[0].partition(" ")[0]
    return code.language == "python" and module in sys.stdlib_module_names


def _is_success(call: Node) -> bool:
    return tokens(arguments_of(call) or call) in (("(", ")"), ("(", "0", ")"), ("(", "None", ")"))


def _runs_at_exit(node: Node) -> bool:
    nodes = list(above(node))
    hooks = (
        r"process\.(on|once|prependListener)\(\s*['\"](exit|beforeExit|uncaughtException"
        r"|unhandledRejection)|atexit\.register|.*(addShutdownHook|set_hook)"
    )
    function = name_of(one) if (one := function_around(node)) else ""
    is_registered = function and re.search(
        rf"atexit\.register(\({function}\b|\s+def {function}\b)", text(nodes[-1])
    )
    return bool(is_registered) or any(one.type in CALLS and re.match(hooks, text(one)) for one in nodes)
