"""Import each command only when it is run, so that none waits for the others."""

from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


def group_of(commands: dict[str, tuple[str, str]]) -> type[TyperGroup]:
    """Build a command group from each command's `module:name` and its line in the help."""

    class OnDemand(TyperGroup):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            for name, (_, summary) in commands.items():
                self.add_command(TyperCommand(name, help=summary, rich_markup_mode=None))
            _list_whole(self)

        def resolve_command(self, ctx: Any, args: list[str]) -> Any:
            if args[0] in commands:
                self.add_command(load(args[0], commands[args[0]][0]))
            return super().resolve_command(ctx, args)

    return OnDemand


def load(name: str, path: str) -> Any:
    """Import a function, or a Typer with commands of its own, and return it as a command."""
    found, holder = resolve_name(path), typer.Typer(rich_markup_mode=None)
    if isinstance(found, typer.Typer):
        holder.add_typer(found, name=name)
    else:
        holder.command(name)(found)
    return _list_whole(typer.main.get_group(holder).commands[name])


def _list_whole(command: Any) -> Any:
    """Have a list of commands wrap each one's help, which it would otherwise cut short."""
    command.short_help = command.help and command.help.partition("\n\n")[0]
    for each in getattr(command, "commands", {}).values():
        _list_whole(each)
    return command
