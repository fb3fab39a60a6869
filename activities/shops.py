"""What refetching and reconciling share: a channel's way to its shop, and storing what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from db.cipher import Cipher
from db.connections import token_rejections
from db.connections.credentials import StoredTokens
from db.database import Database, Transaction
from db.quotas.budgets import Quotas
from db.sales import orders
from db.shops import products, reconciliations
from domain.channels import Channel
from domain.errors import AccessRevoked, Misconfigured
from domain.orders import FoundBy, Sighting
from domain.platforms import Access, Platform, Platforms, ShopSource
from domain.product_records import Merged
from domain.products import ProductNews
from domain.tiers import Polling
from domain.verdicts import Discovery


@dataclass(frozen=True, slots=True)
class Shop:
    platform: Platform
    access: Access
    tokens: StoredTokens

    @property
    def source(self) -> ShopSource:
        assert self.platform.shop_source, "any other platform is only asked for an order by its id"
        return self.platform.shop_source


@dataclass(frozen=True)
class Shops:
    db: Database
    cipher: Cipher
    platforms: Platforms
    polling: Polling

    async def open(self, tx: Transaction, channel: Channel, job: str) -> Shop:
        platform = self.platforms[channel.platform]
        tokens = await StoredTokens.load(tx, self.db, self.cipher, channel.key)
        quotas = Quotas(self.db, platform.limits, job)
        largest_page = await reconciliations.largest_page(tx, channel.key)
        return Shop(platform, Access(channel, tokens, quotas, largest_page), tokens)

    async def park(self, shop: Shop, error: AccessRevoked) -> Misconfigured | None:
        """Unless the refusal is not the shop's doing. Then returns the failure to note instead."""
        return await token_rejections.park(
            self.db, shop.access.channel, shop.tokens, error, self.polling
        )

    async def store_orders(
        self, tx: Transaction, channel: Channel, sightings: Sequence[Sighting], by: FoundBy
    ) -> orders.Stored:
        discovery = Discovery.at_shop(channel, by, self.polling, datetime.now(UTC))
        return await orders.store(tx, channel, sightings, discovery, self.polling)

    async def store_products(
        self, tx: Transaction, channel: Channel, news: Sequence[ProductNews]
    ) -> list[Merged]:
        offered = [(channel, item) for item in news]
        return await products.store(tx, offered, datetime.now(UTC), fetched=True)
