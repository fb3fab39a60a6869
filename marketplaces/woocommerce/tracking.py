"""Read and write tracking numbers in each of the three places where a shop can keep them."""

import html
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from domain.connections.tokens import Access
from domain.errors import AccessDenied, AccessRevoked, PlatformUnavailable, ShipmentRefused
from domain.shipping.deciding import KnownParcel, Write
from domain.shipping.records import Shipment, ShipmentsReason, plain
from domain.values import Text
from marketplaces.carriers import Carrier
from marketplaces.http import Reply
from marketplaces.woocommerce.lines import Fulfillment
from marketplaces.woocommerce.rest import Rest, error_code, failure, listed
from marketplaces.woocommerce.shapes import Id, Typed

M = TypeVar("M", bound=BaseModel)

_EXTENSION = "/wc-shipment-tracking/v3"


@dataclass(frozen=True)
class Place:
    rest: Rest
    access: Access
    shipment: Shipment
    carrier: Carrier

    @property
    def order(self) -> str:
        return f"orders/{self.shipment.platform_order_id}"

    @property
    def link(self) -> str:
        return self.carrier.link(self.shipment) or ""

    @property
    def suits(self) -> bool:
        return True

    @property
    def carrier_name(self) -> str | None:
        return self.carrier.name

    async def post(
        self, path: str, body: dict[str, Any], shows: str = "id", **query: object
    ) -> None:
        """Create or update by POST, which WordPress takes for both."""
        reply = await self.rest.call(self.access, "POST", path, query, json=body)
        raise_unless_written(reply, shows)


def raise_unless_written(reply: Reply, shows: str) -> None:
    """Raise unless the reply is the written object, which always has the field `shows`."""
    if reply.status in (400, 404) and (code := error_code(reply.body)):
        raise ShipmentRefused(
            ShipmentsReason.REFUSED, f"The shop answered {reply.status} with {code}."
        )
    if reply.status not in (200, 201) or shows not in reply.body:
        raise failure(reply)


async def fulfillments_of(rest: Rest, access: Access, order_id: str) -> list[Fulfillment] | None:
    """Fetch an order's fulfillments, or return None if the shop has not switched them on."""
    reply = await rest.call(access, "GET", f"orders/{order_id}/fulfillments", {})
    return None if error_code(reply.body) == "rest_no_route" else _shaped(Fulfillment, reply)


class Fulfillments(Place):
    """A shop can switch on WooCommerce's own fulfillments. Only they record a parcel's lines."""

    @property
    def suits(self) -> bool:
        """Return False if its email would have a link that leads nowhere."""
        return bool(self.link or not (self.shipment.number and self.shipment.notify_buyer))

    @property
    def carrier_name(self) -> str | None:
        return self.carrier.woocommerce or self.carrier.name if self.shipment.number else None

    async def read(self) -> list[KnownParcel] | None:
        if (every := await self._listed()) is None:
            return None
        return [self._as_parcel(it) for it in every if it.has_left]

    async def add(self, write: Write) -> None:
        await self._save("", {each.line_id: each.units for each in write.free}, write.notifies, {})

    async def correct(self, wrong: KnownParcel, write: Write) -> None:
        """Update a fulfillment, resending others' meta, since an update deletes what it omits."""
        added = {
            meta.key: meta.value
            for it in await self._listed() or ()
            for meta in it.meta_data
            if str(it.id) == wrong.ref and meta.key != "_provider_name"
        }
        await self._save(f"/{wrong.ref}", wrong.lines or self.shipment.lines, write.notifies, added)

    async def _listed(self) -> list[Fulfillment] | None:
        return await fulfillments_of(self.rest, self.access, self.shipment.platform_order_id)

    async def _save(
        self, which: str, lines: dict[str, int], notifies: bool, added: dict[str, Any]
    ) -> None:
        meta = {
            **added,
            "_items": [{"item_id": int(id_), "qty": units} for id_, units in lines.items()],
        }
        if number := self.shipment.tracking_number:
            meta |= {"_tracking_number": number, **self._label}
        body = {
            "status": "fulfilled",
            "is_fulfilled": True,
            "meta_data": [{"key": key, "value": value} for key, value in meta.items()],
        }
        await self.post(f"{self.order}/fulfillments{which}", body, notify_customer=notifies)

    @property
    def _label(self) -> dict[str, str]:
        # The buyer's email prints the provider as it is, and fills in no link.
        return {"_shipment_provider": self.carrier_name or "", "_tracking_url": self.link}

    def _as_parcel(self, it: Fulfillment) -> KnownParcel:
        return KnownParcel(
            number=plain(str(it.meta("_tracking_number") or "")),
            lines=it.lines or None,
            place=type(self).__name__,
            ref=str(it.id),
            carrier=str(it.meta("_shipment_provider") or ""),
            same_label=all((it.meta(key) or "") == value for key, value in self._label.items()),
        )


class _Tracking(BaseModel):
    tracking_id: Text
    tracking_number: Typed = None
    tracking_provider: Typed = None
    tracking_link: Typed = None


class Extension(Place):
    """The Shipment Tracking extension puts its numbers in the email for a completed order."""

    @property
    def suits(self) -> bool:
        return bool(self.shipment.number)

    async def read(self) -> list[KnownParcel] | None:
        try:
            reply = await self.rest.call(self.access, "GET", self._path, {})
        except (AccessDenied, AccessRevoked):
            # A plugin's auth failure says nothing of the key. The order has its numbers too.
            return None
        if reply.status in (401, 403, 404):
            return None
        return [
            KnownParcel(
                number=plain(each.tracking_number or ""),
                place=type(self).__name__,
                ref=each.tracking_id,
                carrier=each.tracking_provider,
                same_label=self._is_carrier(each.tracking_provider or "")
                and (not self.shipment.tracking_url or each.tracking_link in (None, self.link)),
            )
            for each in _shaped(_Tracking, reply)
            if plain(each.tracking_number or "")
        ]

    async def add(self, write: Write) -> None:
        if not self.shipment.tracking_url and (provider := await self._provider()):
            label = {"tracking_provider": provider}
        else:
            # The link is used as a format string.
            link = self.link.replace("%", "%%")
            label = {
                "custom_tracking_provider": self.carrier.name or "",
                "custom_tracking_link": link,
            }
        label["tracking_number"] = self.shipment.tracking_number or ""
        label["date_shipped"] = f"{self.shipment.shipped_at:%Y-%m-%d}"
        await self.post(self._path, label, shows="tracking_id")

    async def correct(self, wrong: KnownParcel, write: Write) -> None:
        """Add the new number, then delete the old: there is no update, and one must remain."""
        first = next(each for each in write.wrong if each.place == wrong.place)
        if wrong is first and wrong.place not in write.right_in:
            await self.add(write)
        path = f"{self._path}/{quote(wrong.ref, safe='')}"
        reply = await self.rest.call(self.access, "POST", path, {"_method": "DELETE"})
        raise_unless_written(reply, "tracking_id")

    @property
    def _path(self) -> str:
        return f"{_EXTENSION}/{self.order}/shipment-trackings"

    async def _provider(self) -> str | None:
        """Return the extension's own name for the carrier. With any other, it shows no link."""
        path = f"{_EXTENSION}/shipment-trackings/providers"
        by_country = (await self.rest.call(self.access, "GET", path, {})).body.values()
        names = (name for each in by_country if isinstance(each, dict) for name in each)
        return next(filter(self._is_carrier, names), None)

    def _is_carrier(self, name: str) -> bool:
        return plain(name) == plain(self.carrier.name or "")


class _Note(BaseModel):
    id: Id
    note: Typed = None
    customer_note: bool = False


async def notes_of(rest: Rest, access: Access, order_id: str) -> list[_Note]:
    return _shaped(_Note, await rest.call(access, "GET", f"orders/{order_id}/notes", {}))


@dataclass(frozen=True)
class Notes(Place):
    """Every shop has order notes. A customer note is emailed, and cannot be taken back."""

    template: str
    untracked_template: str

    async def read(self) -> list[KnownParcel]:
        """Return the latest note with one of the shipment's numbers, as it corrects the others."""
        notes = await notes_of(self.rest, self.access, self.shipment.platform_order_id)
        place, numbers = type(self).__name__, self.shipment.numbers
        if not self.shipment.number:
            is_there = any(self._reference in (note.note or "") for note in notes)
            return [KnownParcel(number="", place=place, carrier=self.carrier_name)] * is_there
        for note in sorted(notes, key=lambda note: -note.id):
            text = note.note or ""
            # A private note from a label printer has not notified the buyer.
            if note.customer_note or not self.shipment.notify_buyer or self._words in text:
                is_same = self._words in text
                # A wrong note can have the right number too, in its link.
                for number in sorted(numbers, key=lambda n: (n == self.shipment.number) != is_same):
                    spaced = r"[\s-]*".join(map(re.escape, number))
                    # Some carriers number a second box as the first, with "-2".
                    if re.search(rf"(?<!\w){spaced}(?!-?\w)", text, re.IGNORECASE):
                        carrier = self.carrier_name if is_same else None
                        return [
                            KnownParcel(
                                number=number, place=place, same_label=is_same, carrier=carrier
                            )
                        ]
        return []

    async def add(self, write: Write) -> None:
        # A note is stored, and emailed, as HTML.
        note = {"note": html.escape(self._words), "customer_note": self.shipment.notify_buyer}
        await self.post(f"{self.order}/notes", note)

    async def correct(self, wrong: KnownParcel, write: Write) -> None:
        await self.add(write)

    @property
    def _reference(self) -> str:
        """Return a mark by which a note for untracked post is found again."""
        return f"({zlib.crc32(self.shipment.key.encode()):08X})"

    @property
    def _words(self) -> str:
        if not self.shipment.tracking_number:
            words = self.untracked_template.replace("{carrier}", self.carrier.name or "")
            return f"{words} {self._reference}"
        fields = {"{carrier}": self.carrier.name or "", "{number}": self.shipment.tracking_number}
        words = re.sub(r"\{carrier\}|\{number\}", lambda found: fields[found[0]], self.template)
        return f"{words} {self.link}".strip()


def _shaped(shape: type[M], reply: Reply) -> list[M]:
    # Brackets in an error page's text would pass for an empty list.
    if (items := listed(reply)) or "json" in reply.headers.get("content-type", ""):
        with suppress(ValidationError):
            return [shape.model_validate(item) for item in items]
    raise PlatformUnavailable("The shop's list of an order's tracking could not be read.")
