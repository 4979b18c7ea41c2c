"""Write docs/api.md from the public docstrings, or with --check fail if it is stale."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OUTPUT_PATH = ROOT / "docs" / "api.md"
MODULES = (
    "hopsolve",
    "hopsolve.builders",
    "hopsolve.memory",
    "hopsolve.learning",
    "hopsolve_client",
)
SECTIONS = ("Args", "Attributes", "Returns", "Yields", "Raises", "Warns")
HEADER = """# API reference

Generated from the docstrings by `python scripts/generate_api_reference.py`. Methods that are not
listed here are internal.
"""


def format_docstring(docstring: str) -> str:
    """Convert a Google-style docstring to Markdown."""
    summary, *sections = re.split(rf"(?m)^({'|'.join(SECTIONS)}):\n", docstring)
    paragraphs = [summary.strip()]
    for title, section in zip(sections[::2], sections[1::2], strict=True):
        body, *trailer = re.split(r"\n\n(?=\S)", section, maxsplit=1)
        body = textwrap.dedent(body).strip()
        if title in ("Returns", "Yields"):
            paragraphs.append(f"{title}: {' '.join(body.split())}")
        else:
            entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", body))
            items = (re.sub(r"^([^:]+):", r"- `\1`:", entry) for entry in entries)
            paragraphs.append("\n".join((f"{title}:", *items)))
        paragraphs += (text.strip() for text in trailer)
    return "\n\n".join(paragraphs)


def format_parameters(target: Any) -> str:
    """Return a parameter list without annotations. The source keeps the names of defaults."""
    if is_dataclass(target) and target.__dataclass_params__.init:  # type: ignore[union-attr]
        has_keywords = any(field.kw_only for field in fields(target))
        return "*, ..." if has_keywords else "..."
    function = target.__init__ if inspect.isclass(target) else getattr(target, "__func__", target)
    function = inspect.unwrap(function)
    if not inspect.isfunction(function):
        return "..."
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^(self|cls)(, |$)", "", ast.unparse(definition.args))


def is_own(value: object) -> bool:
    return getattr(value, "__module__", "").startswith("hopsolve")


def list_public_names(module: ModuleType) -> list[str]:
    defined = [
        name
        for name, value in inspect.getmembers(module)
        if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
    ]
    names = getattr(module, "__all__", defined)
    return sorted(name for name in names if is_own(getattr(module, name)))


def iterate_members(name: str, cls: type, manual_text: str) -> Iterator[str]:
    """Yield the entries of the methods and properties that the rest of the manual mentions."""
    for member_name, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else member
        is_documented = re.search(rf"[.`]{member_name}\b", manual_text)
        if member_name.startswith("_") or not (callable(function) and is_own(function)):
            continue
        if is_documented and (docstring := inspect.getdoc(member)):
            call = "" if isinstance(member, property) else f"({format_parameters(member)})"
            yield f"#### `{name}.{member_name}{call}`\n\n{format_docstring(docstring)}"


def build_reference() -> str:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    user_pages = [page for page in pages if page.name not in ("api.md", "architecture.md")]
    manual_text = "\n".join(page.read_text() for page in user_pages)
    blocks = [HEADER.strip()]
    for module in map(import_module, MODULES):
        blocks.append(f"## {module.__name__}")
        for name in list_public_names(module):
            value = getattr(module, name)
            if not value.__doc__:
                raise SystemExit(f"{module.__name__}.{name} has no docstring")
            docstring = format_docstring(inspect.cleandoc(value.__doc__))
            blocks.append(f"### {name}\n\n`{name}({format_parameters(value)})`\n\n{docstring}")
            if inspect.isclass(value):
                blocks += iterate_members(name, value, manual_text)
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    reference = build_reference()
    if "--check" not in sys.argv:
        OUTPUT_PATH.write_text(reference)
    elif OUTPUT_PATH.read_text() != reference:
        raise SystemExit("docs/api.md is stale: run python scripts/generate_api_reference.py")


if __name__ == "__main__":
    main()
