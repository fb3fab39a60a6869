"""What a receiver has been sent, without the bodies, which would slow it as they piled up."""

from dataclasses import dataclass, field

from simulator.receiver import Delivery, Receiver


@dataclass
class Arrivals:
    receiver: Receiver
    # When each event came, and its product's id.
    products: list[tuple[float, str]] = field(default_factory=list)
    _latest: dict[str, int] = field(default_factory=dict)
    _out_of_order: int = 0

    def __len__(self) -> int:
        return len(self.products)

    @property
    def faults(self) -> int:
        """Events that were badly signed, doubled or out of order."""
        return self.receiver.unverified + self._out_of_order

    async def note(self, delivery: Delivery) -> None:
        self.receiver.deliveries.clear()
        for event in delivery.events:
            self._out_of_order += event["id"] <= self._latest.get(event["key"], 0)
            self._latest[event["key"]] = event["id"]
            self.products.append((delivery.at, event["key"].rpartition(":")[2]))
