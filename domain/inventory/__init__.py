"""The user's figures, and the quantity that each reseller's listing should show.

records    what the API takes and gives, and what a platform tells of a listing
levels     the number to show, how urgent a change is, and what an order has taken
matching   which product a listing is
deciding   whether to write, by what the platform shows just now
"""
