"""The constructs that the six languages share, whatever each grammar calls them."""

import re

from tree_sitter import Node

from goalgate.engine.syntax.parsing import COMMENTS, above, field, text, walk

NAMES = (
    *("identifier", "field_identifier", "property_identifier", "private_property_identifier"),
    *("type_identifier", "package_identifier", "shorthand_property_identifier"),
    *("shorthand_property_identifier_pattern", "shorthand_field_identifier"),
)
CALLS = (
    "call",
    "call_expression",
    "method_invocation",
    "macro_invocation",
    "new_expression",
    "object_creation_expression",
)
FUNCTIONS = (
    *(
        "function_definition",
        "function_declaration",
        "function_item",
        "method_declaration",
        "method_definition",
    ),
    *("constructor_declaration", "function_expression", "arrow_function", "func_literal", "lambda"),
    "generator_function_declaration",
)
CLASSES = ("class_definition", "class_declaration", "class", "record_declaration", "impl_item", "mod_item")
IMPORTS = (
    *("import_statement", "import_from_statement", "future_import_statement", "import_declaration"),
    *("use_declaration", "extern_crate_declaration", "package_clause", "package_declaration"),
)
ASSIGNMENTS = (
    *(
        "assignment",
        "assignment_expression",
        "assignment_statement",
        "short_var_declaration",
        "variable_declarator",
    ),
    *("var_spec", "const_spec", "let_declaration", "const_item", "static_item", "field_definition"),
    "public_field_definition",
)
CONDITIONALS = (
    *("if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"),
)
CASES = (
    "case_clause",
    "switch_case",
    "expression_case",
    "match_arm",
    "switch_block_statement_group",
    "switch_rule",
)
BLOCKS = ("block", "statement_block", "statement_list", "class_body", "declaration_list")
RETURNS = ("return_statement", "return_expression")


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in COMMENTS]


def names_in(node: Node | None) -> set[str]:
    return {text(one) for one in walk(node) if one.type in NAMES} if node else set()


def callee(call: Node) -> str:
    """What is called, as it is written but without spaces."""
    arguments = arguments_of(call)
    written = (call.text or b"")[: arguments.start_byte - call.start_byte if arguments else None]
    return re.sub(r"^new\s|\s+", "", written.decode(errors="replace"))


def arguments_of(call: Node) -> Node | None:
    return call.named_children[-1] if call.type == "macro_invocation" else field(call, "arguments")


def name_of(definition: Node) -> str:
    """A function without a name takes that of the variable or the property that holds it."""
    parent = definition.parent
    if own := field(definition, "name"):
        return text(own)
    is_held = parent and parent.type in (*ASSIGNMENTS, "pair")
    return (
        text(field(parent, "name", "left", "key", "property")).rpartition(".")[2]
        if parent and is_held
        else ""
    )


def function_around(node: Node) -> Node | None:
    """The outermost one, so that a callback counts as a part of the function that passes it."""
    return next((one for one in reversed(list(above(node))) if one.type in FUNCTIONS), None)


def sides(assignment: Node) -> tuple[Node | None, Node | None]:
    return field(assignment, "left", "name", "pattern", "property"), field(assignment, "right", "value")


def condition_and_bodies(branch: Node) -> tuple[list[Node], list[Node]]:
    """Return what an `if`, a conditional expression or a case tests, and what follows if that holds."""
    inner = parts(branch)
    if branch.type == "conditional_expression":
        return inner[1:2], inner[:1]
    if branch.type in CONDITIONALS:
        tested = [field(branch, "initializer"), field(branch, "condition")]
        return list(filter(None, tested)), list(filter(None, [field(branch, "consequence")]))
    labels = [one for one in inner if one.type in ("switch_label", "case_pattern", "if_clause")] or inner[:1]
    return labels, [one for one in inner if one not in labels]


def statements(body: Node) -> list[Node]:
    """Those directly in a block. Anything else stands for itself."""
    if body.type not in BLOCKS:
        return [body]
    return [one for inner in parts(body) for one in statements(inner)]


def is_import(statement: Node) -> bool:
    if statement.type in ("lexical_declaration", "variable_declaration"):
        return bool(re.search(r"=\s*(require|await import)\([^()]*\)[.\w]*;?$", text(statement)))
    return statement.type in IMPORTS or (statement.type == "mod_item" and not field(statement, "body"))


def statement_of(node: Node) -> Node:
    nodes = (node, *above(node))
    return next(one for one in nodes if not one.parent or one.parent.type in BLOCKS or not one.parent.parent)


def locals_of(function: Node) -> set[str]:
    found = set[str]()
    for node in walk(function):
        if node.type in FUNCTIONS:
            found |= names_in(field(node, "parameters", "parameter"))
        elif node.type in (
            *ASSIGNMENTS,
            "range_clause",
            "for_statement",
            "for_expression",
            "for_in_statement",
        ):
            target = sides(node)[0]
            is_declared = node.type not in ("assignment_expression", "assignment_statement", "static_item")
            found |= (
                names_in(target)
                if is_declared and target and not re.search(r"[.\[]", text(target))
                else set()
            )
    return found
