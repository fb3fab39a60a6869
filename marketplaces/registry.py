"""Register the platforms and the stock sources, with their settings.

The clients are imported on use, so that reading the settings does not wait for them.
"""

from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, HttpUrl

from domain.connections.addresses import ShopSettings
from marketplaces.amazon.settings import AmazonSettings
from marketplaces.carriers import Carrier, Carriers
from marketplaces.ebay.settings import EbaySettings
from marketplaces.rakuten.settings import RakutenSettings
from marketplaces.shopify.settings import ShopifySettings
from marketplaces.tiktok.settings import TikTokSettings
from marketplaces.woocommerce.settings import WooCommerceSettings

if TYPE_CHECKING:
    from domain.monitors import StockSources
    from domain.platforms import Platforms
    from marketplaces.http import Connections


class PlatformSettings(BaseModel):
    public_url: HttpUrl | None = Field(
        None, description="Where platforms and sellers reach Sooner."
    )
    business_name: str | None = Field(
        None,
        min_length=1,
        max_length=100,
        description="Who is asking, on the pages that a seller sees.",
    )
    shops: ShopSettings = ShopSettings()
    carriers: dict[str, Carrier] = {}
    ebay: EbaySettings = EbaySettings()
    shopify: ShopifySettings = ShopifySettings()
    woocommerce: WooCommerceSettings = WooCommerceSettings()
    tiktok: TikTokSettings = TikTokSettings()
    rakuten: RakutenSettings = RakutenSettings()
    amazon: AmazonSettings = AmazonSettings()


def platforms(settings: PlatformSettings, http: "Connections") -> "Platforms":
    from domain.platforms import Platforms
    from marketplaces.ebay.platform import Ebay
    from marketplaces.shopify.platform import Shopify
    from marketplaces.tiktok.platform import TikTok
    from marketplaces.woocommerce.platform import WooCommerce

    url, carriers = settings.public_url, Carriers(settings.carriers)
    private = settings.shops.private_addresses
    woocommerce = settings.woocommerce
    if settings.business_name and "app_name" not in woocommerce.model_fields_set:
        woocommerce = woocommerce.model_copy(update={"app_name": settings.business_name})
    return Platforms(
        ebay=Ebay(settings.ebay, url, http, carriers),
        shopify=Shopify(settings.shopify, url, http, carriers),
        woocommerce=WooCommerce(woocommerce, url, http, private, carriers),
        tiktok=TikTok(settings.tiktok, url, http, carriers),
    )


def stock_sources(settings: PlatformSettings, http: "Connections") -> "StockSources":
    from domain.monitors import StockSources
    from marketplaces.amazon.client import Amazon
    from marketplaces.rakuten.books import Books
    from marketplaces.rakuten.ichiba import Ichiba

    return StockSources(
        rakuten_ichiba=Ichiba(settings.rakuten, http),
        rakuten_books=Books(settings.rakuten, http),
        amazon=Amazon(settings.amazon, http),
    )
