"""Apply what webhooks say to products, orders and channels, many at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from db import limits
from db.connections import channels, expiries, installations
from db.database import Transaction, allow
from db.intake.inbox_batches import QueuedRow
from db.inventory import listings
from db.lifecycle import accounts, privacy
from db.sales import storing
from db.sales.storing import Copies, Stored
from db.shops import products, refetches
from domain.connections.accounts import AccountDeletion, AccountNotice
from domain.connections.channels import Catalogue, Channel
from domain.intake.inbox import Outcome, most_significant, why_waiting
from domain.intake.notices import (
    AccessEnding,
    CatalogueNews,
    Kind,
    LevelChange,
    Notice,
    Refetch,
    ShopNotice,
    Uninstall,
)
from domain.orders import FoundBy, Sighting
from domain.polling.tiers import Polling
from domain.sales.privacy import Demand, PrivacyRequest
from domain.sales.verdicts import Discovery
from domain.shops.products import ProductNews, VariantStock
from domain.work import ChannelRef


@dataclass(frozen=True, slots=True)
class Applied:
    outcomes: dict[int, Outcome]
    # These channels now have something to refetch.
    refetching: set[ChannelRef]
    # These channels are now due for a poll.
    hurried: set[ChannelRef]


async def of_busy_channels(
    tx: Transaction, notices: Sequence[tuple[QueuedRow, Notice]]
) -> set[int]:
    """Lock the channels that are free, and return the ids of the rows that need a busy one."""
    aliases = {
        row.id: set(notice.account.aliases) if isinstance(notice, AccountNotice) else set()
        for row, notice in notices
    }
    shops = {row.delivery.shop for row, _ in notices}
    busy = await channels.lock_those_free(tx, shops, set().union(*aliases.values()))
    return {row.id for row, _ in notices if busy & {row.delivery.shop, *aliases[row.id]}}


async def apply(
    tx: Transaction, notices: Sequence[tuple[QueuedRow, Notice]], polling: Polling, now: datetime
) -> Applied:
    batch = _Batch(tx, polling, now)
    of_accounts = [(row, notice) for row, notice in notices if isinstance(notice, AccountNotice)]
    aliases = {alias for _, notice in of_accounts for alias in notice.account.aliases}
    # Every channel is locked here, at once and in order, so that lanes cannot deadlock.
    shops = await _shops(tx, [row for row, _ in notices], aliases)
    # Accounts come first: a deletion waits for polls, which may need what the rest would lock.
    hurried = set()
    if shops and any(isinstance(each, AccountDeletion) for _, each in of_accounts):
        await allow(tx, limits.BULK)
    for row, of_account in of_accounts:
        outcomes = await accounts.apply(tx, of_account, row.delivery, polling, now)
        batch.outcomes[row.id] += outcomes.values()
        due = (key for key, outcome in outcomes.items() if outcome is Outcome.REFETCH)
        hurried |= {ChannelRef(key, row.delivery.platform) for key in due}
    if levels := [each.level_id for _, each in notices if isinstance(each, LevelChange)]:
        batch.echoes = await listings.just_set(tx, levels, now)
    for row, notice in notices:
        if isinstance(notice, ShopNotice):
            batch.route(row, notice, shops[row.delivery.platform, row.delivery.shop])
    await batch.write()
    # These come last, so that an erasure also reaches what this batch has brought.
    for row, notice in notices:
        if isinstance(notice, Uninstall | PrivacyRequest):
            batch.outcomes[row.id].append(await _change_shop(tx, row, notice, polling, now))
        elif isinstance(notice, AccessEnding):
            batch.outcomes[row.id].append(await _record_expiry(tx, row, notice))
    return Applied(
        {id_: most_significant(outcomes) for id_, outcomes in batch.outcomes.items()},
        batch.refetching,
        hurried,
    )


@dataclass
class _Batch:
    tx: Transaction
    polling: Polling
    now: datetime
    outcomes: dict[int, list[Outcome]] = field(default_factory=lambda: defaultdict(list))
    wanted: set[tuple[str, Refetch]] = field(default_factory=set)
    refetching: set[ChannelRef] = field(default_factory=set)
    # A webhook that only repeats one of these needs no fetch.
    echoes: dict[tuple[str, str, int], VariantStock] = field(default_factory=dict)
    _products: list[tuple[QueuedRow, Channel, ProductNews]] = field(default_factory=list)
    _orders: dict[Channel, list[tuple[QueuedRow, Sighting]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def route(self, row: QueuedRow, sent: ShopNotice, shop: list[Channel]) -> None:
        for channel in self._takers(row, sent, shop):
            notice = self._of_level(channel, sent) if isinstance(sent, LevelChange) else sent
            if isinstance(notice, Sighting):
                # A row that had to wait for its channel is part of that channel's backlog.
                fresh = notice.just_placed and row.delivery.received_at >= channel.added_at
                if notice.order and channel.routes_to_services:
                    notice = replace(notice, order=notice.order.until_routed())
                self._orders[channel].append((row, replace(notice, just_placed=fresh)))
            elif not _follows(channel, notice):
                self.outcomes[row.id].append(Outcome.OTHER_CATALOGUE)
            elif isinstance(notice, CatalogueNews):
                self._products.append((row, channel, notice.news))
            else:
                self._ask(channel, notice)
                self.outcomes[row.id].append(Outcome.REFETCH)

    async def write(self) -> None:
        await self._write_products()
        await self._write_orders()
        await refetches.request(self.tx, self.wanted, self.now)

    def _of_level(self, channel: Channel, change: LevelChange) -> CatalogueNews | Refetch:
        echo = self.echoes.get((channel.key, change.level_id, change.available))
        if echo and channel.catalogue is not Catalogue.NONE:
            return CatalogueNews(channel.catalogue, echo)
        return Refetch(Kind.STOCK_ITEM, change.stock_item_id)

    def _takers(self, row: QueuedRow, notice: Notice, shop: list[Channel]) -> Iterator[Channel]:
        concerned = [channel for channel in shop if row.delivery.concerns(channel)]
        has_buyer = isinstance(notice, Sighting) and bool(notice.order or notice.problem)
        if not concerned:
            self.outcomes[row.id].append(Outcome.UNKNOWN_SHOP)
        for channel in concerned:
            if (reason := why_waiting(channel)) is None:
                yield channel
            elif channel.portfolio_only and has_buyer:
                # Its buyer may be somebody else's. The shop is reconciled if it runs again.
                self.outcomes[row.id].append(Outcome.REFETCH)
            else:
                self.outcomes[row.id].append(reason)

    def _ask(self, channel: Channel, what: Refetch) -> None:
        # A channel that cannot refetch is reconciled when it gets new credentials.
        if channel.running:
            self.wanted.add((channel.key, what))
            self.refetching.add(channel.ref)

    def _unquestioned(
        self, channel: Channel, sighted: list[tuple[QueuedRow, Sighting]]
    ) -> Iterator[tuple[QueuedRow, Sighting]]:
        """Skip the orders that need a refetch. They may be gone, so only the refetch counts."""
        for row, sighting in sighted:
            if (channel.key, Refetch(Kind.ORDER, sighting.platform_order_id)) in self.wanted:
                self.outcomes[row.id].append(Outcome.REFETCH)
            else:
                yield row, sighting

    async def _write_products(self) -> None:
        offered = [(channel, news) for _, channel, news in self._products]
        results = await products.store(self.tx, offered, self.now, fetched=False)
        for (row, channel, news), merged in zip(self._products, results, strict=True):
            self.outcomes[row.id].append(_outcome(bool(merged.change), merged.stale))
            if merged.needs_refetch:
                self._ask(channel, Refetch(Kind.PRODUCT, news.platform_product_id))

    async def _write_orders(self) -> None:
        given, rows = [], []
        for channel, sighted in self._orders.items():
            if sighted := list(self._unquestioned(channel, sighted)):
                if channel.webhooks_missed_at:
                    channel = replace(channel, webhooks_missed_at=None)
                    await channels.save(self.tx, channel)
                discovery = Discovery.at_shop(channel, FoundBy.PUSH, self.polling, self.now)
                given.append(Copies(channel, [sighting for _, sighting in sighted], discovery))
                rows.append(sighted)
        results = await storing.store_all(self.tx, given, self.polling, self.now)
        for copies, sighted, stored in zip(given, rows, results, strict=True):
            self._note_outcomes(copies.channel, sighted, stored)

    def _note_outcomes(
        self, channel: Channel, sighted: list[tuple[QueuedRow, Sighting]], stored: Stored
    ) -> None:
        changed = {record.platform_order_id for record in stored.changed()}
        # No webhook says for sure who is to ship an order's units.
        uncertain = stored.tied | {
            record.platform_order_id for record in stored.records.values() if record.awaits_routing
        }
        for place, (row, sighting) in enumerate(sighted):
            stale, id_ = place in stored.stale, sighting.platform_order_id
            outcome = _outcome(id_ in changed and not stale, stale)
            # It may have been a cancellation, so somebody must see it.
            unread = sighting.problem and not stale
            self.outcomes[row.id].append(Outcome.UNREADABLE if unread else outcome)
            # A fetched copy of the order may be readable where the webhook's was not.
            if id_ in uncertain or sighting.problem or sighting.incomplete:
                self._ask(channel, Refetch(Kind.ORDER, id_))


async def _change_shop(
    tx: Transaction,
    row: QueuedRow,
    notice: Uninstall | PrivacyRequest,
    polling: Polling,
    now: datetime,
) -> Outcome:
    delivery = row.delivery
    # Read again, since an earlier row of the batch may have changed them.
    shop = (await _shops(tx, [row]))[delivery.platform, delivery.shop]
    leaves = isinstance(notice, Uninstall) or notice.demand is Demand.ERASE_SHOP
    unclaimed = leaves and await installations.uninstall(tx, delivery)
    if isinstance(notice, PrivacyRequest):
        await allow(tx, limits.BULK)
        met = await privacy.meet(tx, notice, delivery, shop, now)
        return Outcome.APPLIED if met else Outcome.STALE
    stopped = [
        await channels.uninstall(tx, channel, delivery.triggered_at, polling, now)
        for channel in shop
        if delivery.concerns(channel)
    ]
    if not stopped:
        return Outcome.APPLIED if unclaimed else Outcome.UNKNOWN_SHOP
    return Outcome.APPLIED if any(stopped) else Outcome.STALE


async def _record_expiry(tx: Transaction, row: QueuedRow, notice: AccessEnding) -> Outcome:
    delivery = row.delivery
    if not (shop := (await _shops(tx, [row]))[delivery.platform, delivery.shop]):
        return Outcome.UNKNOWN_SHOP
    changed = [await expiries.record(tx, each, notice.at, delivery.triggered_at) for each in shop]
    return Outcome.APPLIED if any(changed) else Outcome.UNCHANGED


async def _shops(
    tx: Transaction, rows: list[QueuedRow], aliases: Collection[str] = ()
) -> dict[tuple[str, str | None], list[Channel]]:
    shops: dict[tuple[str, str | None], list[Channel]] = defaultdict(list)
    for channel in await channels.lock_concerned(tx, {row.delivery.shop for row in rows}, aliases):
        shops[channel.platform, channel.shop].append(channel)
    return shops


def _follows(channel: Channel, notice: CatalogueNews | Refetch) -> bool:
    if isinstance(notice, CatalogueNews):
        return notice.catalogue is channel.catalogue
    return not notice.kind.in_catalogue or channel.catalogue is not Catalogue.NONE


def _outcome(changed: bool, stale: bool) -> Outcome:
    return Outcome.APPLIED if changed else Outcome.STALE if stale else Outcome.UNCHANGED
