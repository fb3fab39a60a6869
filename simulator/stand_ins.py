"""Serve every simulator on one port."""

from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.routing import Mount

from simulator import pager, receiver, resellers
from simulator.ebay import server as ebay
from simulator.ebay.market import Ebay
from simulator.pager import Pager
from simulator.receiver import Receiver
from simulator.shopify import server as shopify
from simulator.shopify.market import Shopify
from simulator.stock import amazon, rakuten
from simulator.stock.amazon import Amazon
from simulator.stock.rakuten import Rakuten
from simulator.tiktok import server as tiktok
from simulator.tiktok.market import TikTok
from simulator.woocommerce import server as woocommerce
from simulator.woocommerce.shop import WooCommerce


@dataclass
class StandIns:
    ebay: Ebay = field(default_factory=Ebay)
    shopify: Shopify = field(default_factory=Shopify)
    woocommerce: WooCommerce = field(default_factory=WooCommerce)
    rakuten: Rakuten = field(default_factory=Rakuten)
    amazon: Amazon = field(default_factory=Amazon)
    pager: Pager = field(default_factory=Pager)
    receiver: Receiver = field(default_factory=Receiver)
    tiktok: TikTok = field(default_factory=TikTok)

    def create_app(self) -> Starlette:
        return Starlette(
            routes=[
                *resellers.routes(self),
                Mount("/shopify", shopify.create_app(self.shopify)),
                Mount("/woocommerce", woocommerce.create_app(self.woocommerce)),
                Mount("/tiktok", tiktok.create_app(self.tiktok)),
                Mount("/rakuten", rakuten.create_app(self.rakuten)),
                Mount("/amazon", amazon.create_app(self.amazon)),
                Mount("/pager", pager.create_app(self.pager)),
                Mount("/receiver", receiver.create_app(self.receiver)),
                Mount("", ebay.create_app(self.ebay)),
            ]
        )

    def register(self, sooner_url: str) -> None:
        """Set Sooner's callback URLs, as one would in the platforms' developer portals."""
        self.ebay.accepted_url = f"{sooner_url}/consents/ebay/callback"
        self.shopify.app_url = f"{sooner_url}/consents/shopify/install"
        self.shopify.redirect_url = f"{sooner_url}/consents/shopify/callback"
        self.tiktok.redirect_url = f"{sooner_url}/consents/tiktok/callback"

    def listening_at(self, url: str) -> dict[str, str]:
        """Set the simulators' address, and return the settings that point Sooner at them."""
        self.pager.address = f"{url.removeprefix('http://')}/pager"
        self.receiver.address = f"{url}/receiver"
        self.woocommerce.address = f"{url}/woocommerce"
        return {
            "SOONER_EBAY__API_URL": url,
            "SOONER_EBAY__CLIENT_ID": self.ebay.client_id,
            "SOONER_EBAY__CLIENT_SECRET": self.ebay.client_secret,
            "SOONER_EBAY__RU_NAME": self.ebay.ru_name,
            "SOONER_EBAY__CALLS_PER_DAY": str(self.ebay.limits["orders"]),
            "SOONER_EBAY__REFRESHES_PER_DAY": str(self.ebay.limits["token"]),
            "SOONER_SHOPIFY__ADMIN_URL": f"{url}/shopify/{{shop}}",
            "SOONER_SHOPIFY__CLIENT_ID": self.shopify.client_id,
            "SOONER_SHOPIFY__CLIENT_SECRET": self.shopify.client_secret,
            "SOONER_TIKTOK__API_URL": f"{url}/tiktok",
            "SOONER_TIKTOK__AUTH_URL": f"{url}/tiktok",
            "SOONER_TIKTOK__CONSENT_URL": f"{url}/tiktok/open/authorize",
            "SOONER_TIKTOK__APP_KEY": self.tiktok.app_key,
            "SOONER_TIKTOK__APP_SECRET": self.tiktok.app_secret,
            "SOONER_TIKTOK__SERVICE_ID": self.tiktok.service_id,
            "SOONER_SHOPS__PRIVATE_ADDRESSES": "allow",
            "SOONER_RAKUTEN__API_URL": f"{url}/rakuten",
            "SOONER_RAKUTEN__APPLICATION_ID": self.rakuten.application_id,
            "SOONER_RAKUTEN__ACCESS_KEY": self.rakuten.access_key,
            "SOONER_AMAZON__API_URL": f"{url}/amazon",
            "SOONER_AMAZON__TOKEN_URL": f"{url}/amazon/auth/o2/token",
            "SOONER_AMAZON__CLIENT_ID": self.amazon.client_id,
            "SOONER_AMAZON__CLIENT_SECRET": self.amazon.client_secret,
            "SOONER_AMAZON__PARTNER_TAG": self.amazon.partner_tag,
        }
