from activities.notifying import NotifyActivities
from activities.patrolling import PatrolActivities
from domain.monitoring.restocks import Judge
from domain.work import Patrol, TargetRef


def watch(code, **fields):
    return {"code": code, "official_price": "5400", "official_unit": "box"} | fields


def shelve(shelves, count, form="shop:{}", **details):
    return [shelves.stock(form.format(n), **details).code for n in range(1, count + 1)]


async def put_monitor(sooner, *watches, key="cards", **fields):
    monitor = {
        "source": "rakuten_ichiba",
        "priority": "urgent",
        "every_seconds": 10**6,
        "notify": [sooner.stand_ins.pager.url()],
        "watches": [watch(w) if isinstance(w, str) else w for w in watches],
    }
    return await sooner.call("PUT", f"/v1/monitors/{key}", monitor | fields)


async def patrol(sooner, key="cards", started_at=None):
    s = sooner.services
    judge = Judge(s.settings.screen, s.settings.alerts)
    activities = PatrolActivities(s.db, s.sources, judge, sooner.temporal, sooner.backend.signals)
    return await activities.patrol(Patrol(key, started_at))


async def notify(sooner, target=None):
    """Send what is due, to one target or to each in turn."""
    s = sooner.services
    activities = NotifyActivities(s.db, s.cipher, s.sources, s.notifier, s.settings.alerts)
    due = await sooner.sql("SELECT DISTINCT target FROM notifications")
    return [await activities.notify_target(TargetRef(t)) for (t,) in due if target in (None, t)]


async def look(sooner):
    await patrol(sooner)
    await notify(sooner)


async def states(sooner, key="cards"):
    return [w["state"] for w in (await sooner.get(f"/v1/monitors/{key}"))["watches"]]


async def detections(sooner, **query):
    return (await sooner.get("/v1/detections", **query))["items"]


async def fates(sooner):
    """Checks on the way that the funnel adds up, and agrees."""
    found, funnel = await detections(sooner), await sooner.get("/v1/reports/funnel")
    ends = funnel["delivered"] + funnel["in_flight"] + sum(funnel["dropped"].values())
    assert len(found) == funnel["detected"] == ends
    return [detection["drop_reason"] or detection["fate"] for detection in found]
