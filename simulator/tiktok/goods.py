"""Model a simulated TikTok shop's products. Their ids match those in an order's units."""

from dataclasses import dataclass, field
from typing import Any

from simulator.tiktok.orders import WAREHOUSE as WAREHOUSE
from simulator.tiktok.orders import id_of, now


@dataclass
class Sku:
    seller_sku: str
    # Available, by warehouse.
    levels: dict[str, int] = field(default_factory=lambda: {WAREHOUSE: 10})
    in_promotion: bool = False
    status: str = "NORMAL"

    @property
    def id(self) -> str:
        return id_of(self.seller_sku)


@dataclass
class Product:
    skus: list[Sku]
    title: str = "Enamel mug"
    status: str = "ACTIVATE"
    created_at: int = field(default_factory=now)

    @property
    def id(self) -> str:
        return id_of(f"of {self.skus[0].seller_sku}")

    def listed(self) -> dict[str, Any]:
        skus = [
            body | {"status_info": {"status": sku.status}}
            for sku, body in zip(self.skus, self._skus("inventory", "quantity"), strict=True)
        ]
        return {"id": self.id, "title": self.title, "status": self.status, "skus": skus}

    def inventory(self) -> dict[str, Any]:
        return {
            "product_id": self.id,
            "skus": self._skus("warehouse_inventory", "available_quantity"),
        }

    def _skus(self, levels: str, quantity: str) -> list[dict[str, Any]]:
        return [
            {
                "id": sku.id,
                "seller_sku": sku.seller_sku,
                levels: [{"warehouse_id": id_, quantity: n} for id_, n in sku.levels.items()],
            }
            for sku in self.skus
        ]
