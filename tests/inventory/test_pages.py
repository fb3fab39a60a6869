from tests.dashboard.helpers import open_desk


async def test_support_follows_a_count_to_the_listings_and_their_reasons(us, page):
    reseller = us.reseller("ebay")
    reseller.store.out_of_stock_control = False
    next(reseller.store.each())[0].title = "<b>Mug</b>"
    await us.connect(reseller)
    await us.enrol("shopify")
    await us.have(MUG=0, JUG=4)

    async with open_desk(us.sooner, page) as desk:
        await desk.open("/")
        stuck = await desk.follow("1 listing sold out and on sale")
        figures = await desk.open("/inventory?sold_out=true")
        its = await desk.follow("MUG")
        await desk.follow("ebay")
        asked = await desk.press("Read its listings now")

    assert all(words in stuck for words in ("1 listing", "<b>Mug</b>", "out-of-stock control"))
    assert ("On sale beyond what is available 1" in figures, "JUG" in figures) == (True, False)
    assert ("2 listings" in its, "are being read" in asked) == (True, True)
