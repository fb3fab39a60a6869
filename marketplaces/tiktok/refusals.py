"""List the codes with which TikTok refuses a shipment, having written nothing."""

from domain.errors import ShipmentRefused
from domain.shipping.records import ShipmentsReason
from marketplaces.tiktok.order_lists import NO_SUCH_ORDER

# "Already shipped" is not among these: only reading the order shows whose parcel that was.
_REFUSALS: dict[ShipmentsReason, dict[str, tuple[int, ...]]] = {
    ShipmentsReason.NUMBER_REFUSED: {
        "The number has been used already": (21011025, 21011026, 21034012),
        "It does not fit the carrier": (11028006, 21004015, 21004016, 21011022, 21022032),
        "The number has characters that TikTok does not take": (21004012,),
    },
    ShipmentsReason.ON_HOLD: {
        "A request of the buyer's is open": (21011007, 21008044, 21004006),
        "The seller must upload its invoice first": (21004019, 21004020),
    },
    ShipmentsReason.CANCELLED: {"TikTok has cancelled it": (21011041, 21011042, 25001010)},
    ShipmentsReason.ORDER_GONE: {"It is not this shop's": (NO_SUCH_ORDER,)},
    ShipmentsReason.REFUSED: {
        "TikTok ships this order itself": (21008025,),
        "The shop's region takes another call than Sooner knows for it": (21008106,),
        "A number can be corrected only within 72 hours": (21011050,),
        "A number can be corrected only once": (21011051, 21011052),
        "This number can no longer be corrected": (21011030, 21011049),
        "The units of one SKU must all go in one package": (21011036,),
        "The order cannot be split or combined in this way": (
            *(21011033, 21011046, 21011048, 11006013, 11006014),
        ),
        "The seller has bought TikTok's own label for it": (21008042, 21022025),
        "It cannot be delivered to the buyer's address": (21021010, 21014009),
    },
}
ALREADY_SHIPPED = (21008099, 21011006, 21011020, 21011040, 21042056)


def refusal(code: int) -> ShipmentRefused | None:
    for reason, by_message in _REFUSALS.items():
        for message, codes in by_message.items():
            if code in codes:
                return ShipmentRefused(reason, f"{message} (code {code}).")
    return None
