"""Say in words how `levels.should_show` comes to a listing's number."""

from collections.abc import Collection, Mapping

from domain.inventory import levels

ZEROED = "Its channel is closed, so it is set to 0."


def explain(
    parts: Mapping[str, int],
    available: Mapping[str, int],
    untrusted: Collection[str],
    *,
    buffer: int,
    cap: int,
) -> str:
    is_kit = len(parts) > 1 or max(parts.values()) > 1
    sentences = []
    for name, each in parts.items():
        if name not in available:
            sentences.append(f"{name} has no count.")
            continue
        less = f", less a buffer of {buffer:,}" * bool(buffer)
        enough = max(0, (available[name] - buffer) // each)
        makes = f" A set takes {each:,}, so that makes {enough:,}." * is_kit
        sentences.append(f"{f'{name}: ' * is_kit}{available[name]:,} available{less}.{makes}")
    if (levels.should_show(parts, available, buffer=buffer, cap=cap + 1) or 0) > cap:
        sentences.append(f"The channel's cap is {cap:,}.")
    if any(name in untrusted for name in parts):
        sentences.append("It may not rise, since a backup was restored.")
    return " ".join(sentences)
