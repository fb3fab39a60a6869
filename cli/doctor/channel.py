"""Probe one channel, as its consent link did. Neither the channel nor its shop is changed."""

from db.connections import channels
from domain.connections.access import Permission
from domain.connections.channels import State
from domain.errors import Conflict, DatabaseUnavailable, SoonerError
from domain.reporting.diagnosing_access import WHOSE, subject_of
from domain.reporting.findings import Diagnosis, Trouble, fault, warning
from marketplaces import probing
from runtime.services import Services

_KIND = Trouble.ACCESS_INCOMPLETE


async def examine(services: Services, key: str) -> Diagnosis:
    async with services.db.transaction() as tx:
        if (channel := await channels.get(tx, key)).state is State.CLOSED:
            raise Conflict(f"Channel {key} is closed, and has no credentials.")
        call = await services.caller.open(tx, channel, "probe")
    try:
        problems = await probing.probe(call.platform, call.access, list(Permission))
    except DatabaseUnavailable:
        raise
    except SoonerError as error:
        found = fault(
            _KIND,
            f"channel {key}",
            str(error),
            "If it is no outage, fix that. Then run this again.",
        )
        return Diagnosis(checked=["credentials"], findings=[found])
    # A permission that the channel has no use for may be missing.
    wanted = (None, *channel.wanted_permissions)
    findings = [
        (fault if problem.blocks and problem.permission in wanted else warning)(
            _KIND,
            f"channel {key} ({subject_of(problem)})",
            problem.message,
            WHOSE[problem.fixed_by],
        )
        for problem in problems
    ]
    failed = {problem.permission for problem in problems if problem.blocks}
    findings += [
        warning(
            _KIND,
            f"channel {key} ({need.permission})",
            f"No read shows whether the credentials that you brought have {need.scope}.",
            "The first write will show it.",
        )
        for need in call.platform.needs
        if not need.is_probed and channel.permissions is None and need.permission not in failed
    ]
    if stopped := channel.why_stopped:
        problem, remedy = f"It is not running, since {stopped}.", "Nothing is imported until it is."
        findings.append(warning(_KIND, f"channel {key}", problem, remedy))
    elif set(channel.access_problems) - set(problems):
        problem = "It still shows a problem that has been fixed."
        remedy = f"Run `sooner reconcile {key}`, or for eBay send a new link."
        findings.append(warning(_KIND, f"channel {key}", problem, remedy))
    probed = dict.fromkeys(n.permission or "reading" for n in call.platform.needs if n.is_probed)
    return Diagnosis(checked=["credentials", *probed], findings=findings)
