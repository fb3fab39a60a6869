"""The reference that is generated, and the help and descriptions that it is made from."""

import re

import jsonschema
import pytest
from typer.testing import CliRunner

from cli.main import app
from domain.outbox.event_schemas import EVENT_MODELS
from tests.harness import ROOT
from tests.manual import reference
from tests.manual.pages import PAGES
from web.reference import examples

COMMANDS = dict(reference.commands())
GROUPS = {words.rpartition(" ")[0] for words in COMMANDS}


def test_the_reference_is_up_to_date():
    stale = [path.name for path, text in reference.generated() if path.read_text() != text]

    assert stale == [], "Run `make docs`."


def test_every_option_and_argument_has_help():
    params = [(words, each) for words, command in COMMANDS.items() for each in command.params]

    assert len(params) > 100
    assert [(words, it.name) for words, it in params if not (it.help or it.hidden)] == []


@pytest.mark.parametrize("group", sorted(GROUPS))
def test_no_line_of_the_help_is_cut_short(group):
    shown = CliRunner().invoke(app, [*group.split()[1:], "--help"], terminal_width=60).stdout

    assert "..." not in shown.split("Commands:")[1]


def test_the_version_is_the_changelogs_latest():
    latest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]

    assert CliRunner().invoke(app, ["--version"]).stdout == f"sooner {latest}\n"


def test_every_setting_that_a_page_names_exists():
    real = "|".join(
        f"{prefix}{name}".replace("<NAME>", r"\w+")
        for _, prefix, model in reference.sections()
        for name, _ in reference.settings_of(model)
    )
    files = [ROOT / ".env.example", *PAGES]
    named = {name for it in files for name in re.findall(r"SOONER_\w*[A-Z]\b", it.read_text())}
    # The changelog also names the settings that are gone.
    unknown = {name for name in named if not re.fullmatch(real, name)}

    assert unknown == {"SOONER_CHANNELS__PORTFOLIO_ONLY"}


async def test_the_example_of_settings_covers_every_platform(sooner):
    example = (ROOT / ".env.example").read_text()
    names = [*sooner.services.platforms, "rakuten", "amazon"]

    assert [name for name in names if f"SOONER_{name.upper()}__" not in example] == []


def test_each_example_fits_its_schema():
    components = reference.document()["components"]

    for name in examples.by_schema():
        schema = {"$ref": f"#/components/schemas/{name}", "components": components}
        jsonschema.validate(components["schemas"][name]["examples"][0], schema)


def test_every_request_that_needs_a_body_has_an_example():
    bodies = [
        operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        for operations in reference.document()["paths"].values()
        for operation in operations.values()
        if operation.get("requestBody", {}).get("required")
    ]

    assert {each.rpartition("/")[2] for each in bodies} - examples.by_schema().keys() == set()


def test_the_manual_shows_every_events_data_whole():
    shown = [it.get("data", it).keys() for it in reference.responses().values()]

    for model in EVENT_MODELS.values():
        assert model.model_fields["data"].annotation.model_fields.keys() in shown
