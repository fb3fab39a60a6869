import json
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.monitoring.screen import OfficialPrice, Thresholds, screen
from domain.monitoring.titles import read_title
from tests.harness import shared_data

SET = "星空カードゲーム 拡張パック 夜明けの竜"


@pytest.mark.parametrize(
    ("words", "unit", "count"),
    [
        ("BOX", "box", 1),
        ("１ＢＯＸ（３０パック入り）", "box", 1),
        ("ﾎﾞｯｸｽ", "box", 1),
        ("exBOX", "box", 1),
        ("151 BOX", "box", 1),
        ("【SK-12】BOX", "box", 1),
        ("SK07BOX24パック入り", "box", 1),
        ("vol.3BOX", "box", 1),
        ("【30パック】", "box", 1),
        ("BOX 1パック5枚入り×30パック", "box", 1),
        ("BOX お一人様2BOXまで", "box", 1),
        ("BOX 12BOXご注文でカートン発送", "box", 1),
        ("BOX カートンから出したて", "box", 1),
        ("BOX ローダー付き", "box", 1),
        ("BOX 12/26発売", "box", 1),
        ("BOX プロモ3パック付", "box", 1),
        ("BOX バラ売り不可", "box", 1),
        ("3BOXセット", "box", 3),
        ("BOX×4", "box", 4),
        ("BOX x2", "box", 2),
        ("BOX 2個セット", "box", 2),
        ("二箱", "box", 2),
        ("十二箱", "box", 12),
        ("BOX 2個組", "box", 2),
        ("BOX【3点】", "box", 3),
        ("BOXx2", "box", 2),
        ("BOX✕2", "box", 2),
        ("2 BOX", "box", None),
        ("ex2BOX", "box", None),
        ("1BOX 月夜の竜 1BOX", "box", None),
        ("BOX 1パック5枚入り 単品", "box", 1),
        ("BOX 30パック バラ売りしません", "box", 1),
        ("(1パック5枚入り)", "unknown", None),
        ("2 カートン 12BOX入り", "carton", 2),
        ("バラ売り 1パック×10", "pack", 10),
        ("バラ 10パック×3セット", "pack", 30),
        ("1カートン(1BOX 5,400円 12BOX入り)", "carton", 1),
        ("２カートン", "carton", 2),
        ("1パック", "pack", 1),
        ("ﾊﾞﾗ ７ﾊﾟｯｸ", "pack", 7),
        ("10パックセット", "pack", 10),
        ("バラ30パック 1BOX相当", "pack", 30),
        ("単品 ゆうパック発送", "pack", 1),
        ("5パック BOX販売ではありません", "pack", 5),
        ("BOX確定オリパ", "other", None),
        ("福袋 1BOX入り", "other", None),
        ("BOX用 アクリルケース", "other", None),
        ("BOXプロテクター 5個", "other", None),
        ("BOXローダー", "other", None),
        ("空BOX", "other", None),
        ("構築デッキ", "other", None),
        ("SR 101/098", "other", None),
        ("パック・BOX 選べる 1パック", "unknown", None),
        ("", "unknown", None),
    ],
)
def test_a_title_gives_its_unit_and_count(words, unit, count):
    contents = read_title(f"{SET} {words}")

    assert (contents.unit, contents.count) == (unit, count)


@pytest.mark.parametrize("name", ["titles", "titles_synthetic"])
def test_each_class_of_the_labelled_titles_is_read(name):
    rows = map(json.loads, shared_data(f"rakuten/{name}.jsonl").read_text().splitlines())
    wrong = Counter()

    for row in rows:
        contents = read_title(row["title"])
        label = ("other", None) if row["unit"] == "single" else (row["unit"], row["count"])
        wrong[row["unit"]] += (contents.unit, contents.count) != label

    assert len(wrong) >= 4
    assert +wrong == {}


@pytest.mark.parametrize(
    ("words", "price", "official", "verdict", "said"),
    [
        ("BOX", 6480, (5400, "box", None), "fair", "1.20 times the official 5,400 yen for 1 box."),
        ("BOX", 6481, (5400, "box", None), "resale", "1.20 times"),
        ("BOX", 2699, (5400, "box", None), "suspect", "0.50 times"),
        ("BOX", 5400, (180, "pack", 30), "fair", "at 30 packs a box"),
        ("BOX(30パック入)", 5400, (180, "pack", None), "fair", "at 30 packs a box"),
        ("5パック", 2000, (5400, "box", 30), "resale", "official 900 yen for 5 packs"),
        ("2BOX", 10_800, (5400, "box", None), "fair", "for 2 boxes"),
        ("1カートン 12BOX入", 64_800, (5400, "box", None), "fair", "1 carton of 12 boxes"),
        ("BOX", 5280, (5280, None, 12), "fair", "5,280 yen over 12 packs is 440 yen"),
        ("BOX", 5280, (440, None, 12), "fair", "normal price for a pack"),
        ("BOX", 9000, (5280, None, None), "resale", "normal price for a box"),
        ("BOX", 5400, (1500, None, None), "unverified", "not plainly"),
        ("BOX", 5400, (180, "pack", None), "unverified", "packs_per_box is unknown"),
        ("BOX", 5400, (None, None, None), "unverified", "No official price"),
        ("BOX", None, (5400, "box", None), "unverified", "no price"),
        ("カートン", 64_800, (5400, "box", None), "unverified", "how many boxes"),
        ("オリパ", 5400, (5400, "box", None), "unverified", "a lucky bag"),
        ("", 5400, (5400, None, None), "unverified", "does not say"),
    ],
)
def test_units_are_aligned_before_prices_are_compared(words, price, official, verdict, said):
    known = OfficialPrice(**dict(zip(OfficialPrice.model_fields, official, strict=True)))

    result = screen(f"{SET} {words}", price and Decimal(price), known, Thresholds())

    assert (result.verdict, said in result.reason) == (verdict, True), result.reason


def test_goods_that_are_not_cards_are_compared_as_they_are():
    official = OfficialPrice(official_price=49_980)

    assert screen("ゲーム機 本体", Decimal(80_000), official, Thresholds()).verdict == "resale"
    assert screen("ゲーム機 2台セット", Decimal(99_960), official, Thresholds()).verdict == "fair"


PARTS = [
    "BOX",
    "箱",
    "パック",
    "カートン",
    "バラ",
    "セット",
    "入り",
    "×",
    "0",
    "1",
    "12",
    "288",
    " ",
    "【",
    "】",
]


@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=12).map("".join))
def test_any_title_gets_a_verdict_with_a_reason(title):
    result = screen(title, Decimal(5400), OfficialPrice(official_price=180), Thresholds())

    assert result.reason.endswith(".")
    assert result.count is None or result.count > 0


async def test_the_route_uses_the_threshold_of_the_settings(start):
    listing = {"title": f"{SET} BOX", "price": "7000", "official_price": 5280, "packs_per_box": 12}
    strict, lenient = await start(), await start(screen__fair_up_to=1.5)

    results = [await sooner.call("POST", "/v1/screen", listing) for sooner in (strict, lenient)]

    assert [(r["verdict"], r["unit"], r["count"]) for r in results] == [
        ("resale", "box", 1),
        ("fair", "box", 1),
    ]
