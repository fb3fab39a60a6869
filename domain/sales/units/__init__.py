"""Count every unit of an order once. Nothing outside this folder adds units up.

ledger    what has left or was rejected, which no later copy of the order can undo
entering  how a copy, a shipment or a rejection changes that
states    the rule that puts each unit in one state
requested what a shop has asked of its fulfillment service
bundles   whether a shop's bundle is picked whole, or by its parts
stock     what an order takes from each product's stock

The order's view, the check of a new shipment, the alert for unshipped orders and the stock all read
this one count, so that they cannot disagree.
"""
