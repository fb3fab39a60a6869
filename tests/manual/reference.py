"""Write the manual's reference from the routes, the commands and the settings themselves.

python -m tests.manual.reference
"""

import enum
import json
import typing
from collections import defaultdict
from datetime import time

import typer
from pydantic import BaseModel

from cli import main, on_demand
from runtime.settings import Settings
from tests.harness import ROOT
from tests.manual.pages import BLOCK, DOCS, MANUAL
from web.app import create_app

MARK = "<!-- `make docs` writes the rest of this page. -->\n"
TITLES = {"ebay": "eBay", "woocommerce": "WooCommerce", "tiktok": "TikTok"}


def table(heads, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:], ""])


def first_sentence(text):
    return " ".join(text.split()).partition(". ")[0].removesuffix(".")


def document():
    return create_app(None).openapi()


def routes():
    by_tag = defaultdict(list)
    for path, operations in document()["paths"].items():
        for method, it in operations.items():
            row = (f"`{method.upper()} {path}`", first_sentence(it["description"]))
            by_tag[it["tags"][0]].append(row)
    return table(("Route", "Does"), [row for rows in by_tag.values() for row in rows])


def commands(group=None, words="sooner"):
    """Yield every command that can be run, with the words that run it."""
    if group is None:
        group = typer.main.get_group(main.app)
        for name, (path, _) in main.COMMANDS.items():
            group.add_command(on_demand.load(name, path))
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{words} {name}")
        else:
            yield f"{words} {name}", command


def usages():
    rows = []
    for words, command in commands():
        shown = [each for each in command.params if not each.hidden]
        options = [each for each in shown if each.param_type_name == "option"]
        for each in shown:
            if each not in options:
                words += f" {each.name.upper()}" if each.required else f" [{each.name.upper()}]"
        names = " ".join(f"`{'/'.join(each.opts + each.secondary_opts)}`" for each in options)
        rows.append((f"`{words}`", first_sentence(command.help), names))
    return table(("Command", "Does", "Options"), rows)


def default_of(field):
    value, kind = field.default, field.annotation
    if field.default_factory or value in (None, "", (), {}):
        return ""
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        others = [each for each in kind if each != value]
    else:
        is_choice = typing.get_origin(kind) is typing.Literal
        others = [each for each in typing.get_args(kind) if is_choice and each != value]
    shown = f"{value:%H:%M}" if isinstance(value, time) else value
    shown = str(shown).lower() if isinstance(shown, bool) else shown
    return f"`{shown}`" + (f" (or {', '.join(f'`{it}`' for it in others)})" if others else "")


def is_section(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def settings_of(model):
    """Yield each of a section's own settings, as its name and its field."""
    for name, field in model.model_fields.items():
        if typing.get_origin(field.annotation) is dict:
            if field.description:
                yield f"{name.upper()}__<NAME>", field
        elif not is_section(field.annotation):
            yield name.upper(), field


def sections():
    """Yield each section's heading, prefix and model."""
    yield "General", "SOONER_", Settings
    for name, field in Settings.model_fields.items():
        kind, prefix = field.annotation, f"SOONER_{name.upper()}__"
        if typing.get_origin(kind) is dict:
            yield name, f"{prefix}<NAME>__", typing.get_args(kind)[1]
        elif is_section(kind):
            yield name, prefix, kind


def settings():
    return "\n".join(
        f"## {TITLES.get(heading, heading.title())}\n\n"
        + table(
            (f"After `{prefix}`", "Default", "Meaning"),
            [(f"`{n}`", default_of(it), it.description) for n, it in settings_of(model)],
        )
        for heading, prefix, model in sections()
    )


def responses():
    """Return the manual's responses that are marked with a schema's name."""
    blocks = [block for page in MANUAL for block in BLOCK.findall(page.read_text())]
    marked = {kind[5:]: json.loads(body) for kind, body in blocks if kind.startswith("json ")}
    return marked | {"OrderView": marked["EventFeed"]["items"][0]["data"]}


def generated():
    """Yield each generated file, and what it should hold."""
    examples = json.dumps(responses(), ensure_ascii=False, indent=2)
    yield ROOT / "web/reference/responses.json", f"{examples}\n"
    for name, rest in {"api": routes, "commands": usages, "settings": settings}.items():
        page = DOCS / f"reference/{name}.md"
        yield page, f"{page.read_text().partition(MARK)[0]}{MARK}\n{rest()}"


if __name__ == "__main__":
    for path, text in generated():
        path.write_text(text)
