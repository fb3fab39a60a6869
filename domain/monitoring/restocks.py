"""Decide what a sighting means for a watch: a detection, an alert, or nothing new."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from pydantic import Field

from domain.connections.channels import Mode
from domain.events import EventType
from domain.monitoring.screen import Screening, Thresholds, Verdict, screen, yen
from domain.monitoring.titles import Unit
from domain.monitors import Alerting, Monitor, Offer, SourceTerms, Watch, WatchView
from domain.reporting.story import when
from domain.values import Money, Record, inert

EXPIRED_REASON = "The price is no longer kept, as the source's terms require."
TOO_OLD = "It was too old to be sent."

_GAPS_KEPT = 20


class Fate(StrEnum):
    IN_FLIGHT = "in_flight"
    DELIVERED = "delivered"
    DROPPED = "dropped"


class Drop(StrEnum):
    RESALE = "resale"
    HELD_UNVERIFIED = "held_unverified"
    HELD_SUSPECT = "held_suspect"
    SHADOW = "shadow"
    FLAPPING = "flapping"
    NO_TARGETS = "no_targets"
    UNDELIVERABLE = "undeliverable"


AlertState = Drop | Literal["announced"] | None
# The feed has said that it is available. With the last two, nobody has been notified yet.
_IN_FEED = ("announced", Drop.NO_TARGETS, Drop.UNDELIVERABLE)

_EXPLANATIONS = {
    Drop.RESALE: "it was priced as a resale",
    Drop.HELD_UNVERIFIED: "its price could not be verified, and the monitor holds those",
    Drop.HELD_SUSPECT: "it was far too cheap, and the monitor holds those",
    Drop.SHADOW: "the monitor was in shadow mode",
    Drop.FLAPPING: "its stock was flapping, and it had been announced just before",
    Drop.NO_TARGETS: "the monitor has nobody to notify. It is in the event feed",
    Drop.UNDELIVERABLE: "no target took it",
}


class WatchState(Record):
    offer: Offer | None = None
    screening: Screening | None = None
    # What was done about the item being buyable. Each change of this is a detection.
    standing: AlertState = None
    # The feed last said "available", but the sighting behind that has since been blanked.
    lapsed_in_feed: bool = False
    alerts: tuple[datetime, ...] = ()
    seen_at: datetime | None = None
    gaps_seconds: tuple[float, ...] = ()
    misses: int = 0
    last_error: str | None = None

    def missed(self, reason: str) -> "WatchState":
        """Count a failed lookup, and leave the stock as it was last seen."""
        return self.model_copy(update={"misses": self.misses + 1, "last_error": reason})

    def blanked(self) -> "WatchState":
        """Forget an expired sighting, so that finding the item in stock is new again."""
        unseen = dict.fromkeys(("offer", "screening", "standing"))
        return self.model_copy(update=unseen | {"lapsed_in_feed": self.in_feed})

    @property
    def in_feed(self) -> bool:
        return self.lapsed_in_feed or self.standing in _IN_FEED

    def turn_at(self, now: datetime) -> datetime | None:
        """Return the patrol's sort key: longest unseen first, but repeated misses go last."""
        return self.seen_at if self.misses < 2 else now

    def view(self, monitor: Monitor, watch: Watch) -> WatchView:
        offer = self.offer
        return WatchView(
            **dict(watch),
            key=f"watch:{monitor.key}:{watch.code}",
            monitor=monitor.key,
            source=monitor.source,
            state=("available" if offer.buyable else "sold_out") if offer else "unknown",
            title=offer.title if offer else None,
            url=offer.url if offer else None,
            price=offer.price if offer else None,
            screening=self.screening,
            last_seen_at=self.seen_at,
            last_error=self.last_error,
        )


@dataclass(frozen=True, slots=True)
class Seen:
    state: WatchState
    detected: bool
    drop: Drop | None
    event: EventType | None
    # No target took its last alert, and it has stayed in stock since.
    is_retry: bool = False


@dataclass(frozen=True, slots=True)
class Judge:
    thresholds: Thresholds
    alerting: Alerting

    def see(
        self, before: WatchState, offer: Offer, watch: Watch, monitor: Monitor, now: datetime
    ) -> Seen:
        window = timedelta(seconds=self.alerting.flap_window_seconds)
        alerts = tuple(at for at in before.alerts if now - at < window)
        damped = len(alerts) >= self.alerting.alerts_a_window
        was_in_feed = before.standing in _IN_FEED
        screening = drop = event = None
        if offer.buyable:
            screening = screen(offer.title, offer.price, watch, self.thresholds)
            # If it is still there when the window has passed, it is announced then.
            flapping = Drop.FLAPPING if damped and not was_in_feed else None
            drop = _gate(screening.verdict, monitor) or flapping
            drop = drop or (None if monitor.targets else Drop.NO_TARGETS)
        alert_state: AlertState = drop or ("announced" if offer.buyable else None)
        again = alert_state in _IN_FEED and not damped and self._is_better(before, offer, screening)
        if alert_state in _IN_FEED and (again or not was_in_feed):
            event, alerts = EventType.STOCK_AVAILABLE, (*alerts, now)
        elif before.in_feed and alert_state not in (*_IN_FEED, Drop.SHADOW):
            event = EventType.STOCK_UNAVAILABLE
        gap = [round((now - before.seen_at).total_seconds(), 3)] if before.seen_at else []
        state = WatchState(
            offer=offer,
            screening=screening,
            standing=alert_state,
            alerts=alerts,
            seen_at=now,
            gaps_seconds=(*before.gaps_seconds, *gap)[-_GAPS_KEPT:],
        )
        detected = offer.buyable and (again or alert_state != before.standing)
        return Seen(state, detected, drop, event, before.standing is Drop.UNDELIVERABLE)

    def _is_better(self, before: WatchState, offer: Offer, screening: Screening | None) -> bool:
        """Return whether a listing that was sent with a warning now merits a second alert."""
        if not (screening and before.screening) or before.screening.verdict is Verdict.FAIR:
            return False
        was = before.offer.price if before.offer else None
        fell = bool(was and offer.price and offer.price * self.thresholds.fair_up_to < was)
        return screening.verdict is Verdict.FAIR or (
            screening.verdict is Verdict.UNVERIFIED and fell
        )


def _gate(verdict: Verdict, monitor: Monitor) -> Drop | None:
    """Return why to drop an alert. Uncertain prices notify by default, as a miss costs more."""
    if verdict is Verdict.RESALE:
        return Drop.RESALE
    if verdict is Verdict.UNVERIFIED and monitor.when_unverified == "hold":
        return Drop.HELD_UNVERIFIED
    if verdict is Verdict.SUSPECT and monitor.when_suspect == "hold":
        return Drop.HELD_SUSPECT
    return Drop.SHADOW if monitor.mode is Mode.SHADOW else None


class Notification(Record):
    target: str
    scheme: str
    state: Literal["pending", "delivered", "failed"]
    tries: int
    delivered_at: datetime | None
    last_error: str | None


class Detection(Record):
    id: int
    monitor: str
    source: str
    code: str
    detected_at: datetime
    title: str | None
    url: str | None
    price: Money | None = Field(description="It, and Amazon's titles and links, expire to null.")
    official_price: Money | None
    verdict: Verdict
    unit: Unit
    count: int | None
    reason: str = Field(description="For the verdict.")
    fate: Fate = Field(description="Delivered means to at least one target.")
    drop_reason: Drop | None
    explanation: str = Field(description="Of the fate.")
    notifications: list[Notification]


def explain(fate: Fate, drop: Drop | None, notifications: list[Notification]) -> str:
    errors = dict.fromkeys(each.last_error for each in notifications if each.last_error)
    if drop:
        return " ".join([f"No alert was delivered: {_EXPLANATIONS[drop]}.", *errors])
    delivered = sum(notification.state == "delivered" for notification in notifications)
    if fate is Fate.DELIVERED:
        return " ".join(
            [f"It was delivered to {delivered} of {len(notifications)} targets.", *errors]
        )
    return " ".join(["It is on its way.", *errors])


def message(found: Detection, terms: SourceTerms) -> tuple[str, str]:
    """Return the title and the body of a notification."""
    name = inert(found.title or found.code)
    mark = "" if found.verdict is Verdict.FAIR else f" (price {found.verdict})"
    lines = [
        name[:300],
        f"Price: {yen(found.price) if found.price else 'not shown'}",
        f"Official price: {yen(found.official_price) if found.official_price else 'not known'}",
        f"{found.verdict.capitalize()}: {found.reason}",
        found.url,
        f"Seen at {when(found.detected_at)}. Price and stock may have changed since.",
        terms.credit,
    ]
    return f"In stock{mark}: {name[:120]}", "\n".join(filter(None, lines))
