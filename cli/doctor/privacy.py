"""Check where other people's customers may be stored."""

from db.connections import channels
from db.database import Transaction
from db.sales import dropping
from domain.connections.channels import State
from domain.reporting.findings import Finding, Trouble, counted, warning


async def of_others_buyers(tx: Transaction) -> list[Finding]:
    found, taking_all = [], await channels.page(tx, portfolio_only=False)
    if keys := [channel.key for channel in taking_all if channel.state is not State.CLOSED]:
        problem = (
            f"Every order is imported from {counted(len(keys), 'channel')}: {', '.join(keys)}."
        )
        remedy = "That is right for your own shops. For a reseller's, set portfolio_only to true."
        found.append(warning(Trouble.SETUP, "portfolio_only", problem, remedy))
    if count := await dropping.count_others(tx):
        problem = (
            f"Buyers' details are stored for {counted(count, 'order')} with none of your goods."
        )
        found.append(warning(Trouble.SETUP, "buyers", problem, "Run: sooner privacy erase-others"))
    return found
