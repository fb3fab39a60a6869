"""Find many orders by what people call them."""

from collections import defaultdict
from collections.abc import Iterable

from db.database import Transaction
from db.sales import order_rows
from db.sales.order_rows import Records
from db.statements import among, searchable
from db.tables import orders


async def find(tx: Transaction, names: Iterable[str]) -> dict[str, Records]:
    """Return, by name, the orders that have it as their id, their number, or their key's end."""
    bare = {name: name.rpartition(":")[2].removeprefix("#") for name in names}
    spellings = searchable(each for text in bare.values() for each in (text, f"#{text}"))
    named = among(orders.c.platform_order_id, spellings) | among(orders.c.number, spellings)
    by_name: dict[str, Records] = defaultdict(dict)
    for id_, record in (await order_rows.by_id(tx, named)).items():
        number = record.order.number if record.order else None
        for its in filter(None, (record.platform_order_id, number)):
            by_name[its.removeprefix("#")][id_] = record
    return {name: by_name[text] for name, text in bare.items()}
