"""Work out from the user's stock counts the quantity that each reseller's listing should show.

counts         what the API takes and gives of a product's stock
records        what a platform reports of a listing, and how the API shows it
levels         the number to show, and how urgent a change is
listing_rules  every change of a listing's state
deciding       whether to write, and whether to poll first

What an order takes from stock is in `domain.sales.units.stock`.
"""
