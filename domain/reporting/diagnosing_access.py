"""Find what keeps Sooner from using a platform: a scope, an approval, or an unknown error."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from domain.connections.access import AccessProblem
from domain.reporting.findings import Finding, Trouble, counted, fault, some_of, warning
from domain.reporting.status import SystemStatus

_CODES_NAMED = 5
WHOSE = {"you": "That is yours to change.", "seller": "That is the seller's to change."}


def of_access(status: SystemStatus) -> Iterator[Finding]:
    # One finding a problem: a setting of the app is missing for all of its channels at once.
    for (platform, problem), keys in status.access_problems.items():
        yield (fault if problem.blocks else warning)(
            Trouble.ACCESS_INCOMPLETE,
            f"platform {platform} ({subject_of(problem)})",
            f"For {some_of(keys, 'channel')}: {problem.message}",
            f"{WHOSE[problem.fixed_by]} A new link, or `sooner reconcile`, then tries it again.",
        )
    if failed := status.misconfigured_consents:
        yield warning(
            Trouble.ACCESS_INCOMPLETE,
            "consents",
            f"In the last day, {counted(sum(failed.values()), 'link')} failed. {' '.join(failed)}",
            f"{WHOSE['you']} Then have the sellers open their links again.",
        )
    by_platform: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in status.unknown_errors.items():
        platform, _, code = label.partition(" ")
        by_platform[platform][code] = count
    for platform, codes in by_platform.items():
        named = ", ".join(f"{code} ({count:,})" for code, count in codes.most_common(_CODES_NAMED))
        yield warning(
            Trouble.UNKNOWN_ERRORS,
            f"platform {platform}",
            f"In the last day, it gave {counted(codes.total(), 'error')} that Sooner does not "
            f"know: {named}.",
            "The log has each one's channel and the platform's words, under `call.failed`. Look "
            "the code up in the platform's documentation.",
        )


def subject_of(problem: AccessProblem) -> str:
    return problem.permission or "reading"
