"""Read from its title what a Japanese trading-card listing sells, and how many."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum


class Unit(StrEnum):
    PACK = "pack"
    BOX = "box"
    CARTON = "carton"
    OTHER = "other"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Contents:
    unit: Unit
    count: int | None = None
    packs_per_box: int | None = None
    boxes_per_carton: int | None = None
    # For `other` and `unknown`, what the title is instead.
    remark: str = ""
    # For goods that are not cards, how many.
    items: int | None = None


# Not the end of a set's code, such as FB04, OP-16 or vol.2, nor of a name such as 151.
_N = r"(?<![a-z\d.\-])([1-9]\d?)"
_PACKS = r"(?<![a-z\d.\-])([1-9]\d{0,2}) ?(?:パック|packs?|袋|p(?![a-z]))"
_BOX = r"(?:(?<!x)box|(?<=[ァ-ー\de]x)box|ボックス|箱)"
_CARTON = r"(?:カートン|carton)"
_ANY_UNIT = rf"(?:{_BOX}|{_CARTON}|パック|個|点)"
# How a shop gives the number of whatever it has named.
_TIMES = r"[×*] ?([1-9]\d?)(?![\d枚]| ?パック| ?p)|(?:(?<![a-z])|(?<=box))x ?([1-9]\d?)(?![\d枚a-z]| ?パック)"
_SET_OF = rf"{_N} ?(?:個|点|台|本|冊|種類?)? ?セット|{_N} ?(?:個|点|台)(?![のでま])"

_ACCESSORY = (
    "ローダー|プロテクター|(?:保護|収納|アクリル|クリア|ディスプレイ|マグネット)(?:ケース|ボックス|box)|"
    "スリーブ|デッキシールド|デッキケース|ストレージ|プレイマット|バインダー|ファイル"
)
_NOT_WHAT_IS_SOLD = re.compile(
    "|".join(
        [
            # What a pack holds.
            r"(?<!\d)1パック ?\d{1,2}枚(?:入り?)?(?: ?[×*x] ?\d+(?!\d*パック))?",
            # Extras that come with it.
            rf"(?:{_ACCESSORY})(?:付|入り|同梱|おまけ)",
            r"(?:特典|プロモ|おまけ)[^ ()【】]{0,12}?\d{0,2}パック(?:付き?)?",
            r"\d{0,2}パック(?:付き?|おまけ)(?:\(\d{1,2}(?:パック|p)\))?",
            r"付き?\(\d{1,2}(?:パック|p)\)",
            # What it is not, is taken from, or is compared with.
            rf"\d{{0,2}}(?:{_BOX}|{_CARTON})(?:販売|商品)?(?:では|じゃ)(?:ありません|ございません|ない|なく)",
            rf"\d{{0,2}}(?:{_BOX}|{_CARTON}|パック)(?:分|相当|あたり|当たり|から|より|出し|なし|無し)",
            rf"{_CARTON}(?:発送|対応|購入|未開封で)|バラ(?:売り)?は?(?:不可|では|なし|(?:致|いた)?しません)",
            r"外箱|化粧箱|箱(?:潰れ|つぶれ|傷み|痛み|ダメージ)|ゆうパック|レターパック|宅配(?:box|ボックス)",
            # Limits on a purchase, and offers for a larger one.
            rf"(?:一人|1人|ひとり|一家族|1家族)(?:様|さま)? ?\d{{1,2}}{_ANY_UNIT}",
            rf"\d{{1,2}}{_ANY_UNIT}(?:まで|迄|限り|限定|以上|ご?購入|ご?注文|毎|ごと|につき)",
        ]
    )
)
_OTHER = {
    "a lucky bag": "オリパ|オリジナルパック|福袋|福箱|くじ|ガチャ|詰め?合わ?せ|ミステリー(?:box|ボックス|パック)",
    "an empty box": "空箱|空き箱|空 ?(?:box|ボックス)|(?:箱|box|ボックス)のみ(?!の販売)|中身(?:なし|無し)",
    "an accessory": f"{_ACCESSORY}|(?:box|ボックス)(?:用|専用|ケース)|カード(?:ボックス|box)ケース",
    "a sweet": "食玩|グミ|ウエハース|ウェハース|キャンディ",
    "a deck or a special set": "デッキ|スターター|(?:スペシャル|ギフト|トレーナー)(?:セット|box|ボックス)",
    "a single card": r"シングル|psa ?\d|(?<![\d/])\d{2,3}/\d{2,3}(?![\d/(]| ?(?:発売|入荷|以降|発送|出荷|再販|予約))",
}
_KANJI_NUMBER = re.compile(
    rf"(十?)([一二三四五六七八九]?)(?<=[一二三四五六七八九十])(?={_ANY_UNIT})"
)
_CROSSES = str.maketrans("✕✖╳", "×××")
_CARDS = re.compile("パック|カード|ブースター|トレカ|ポケカ|遊戯王|tcg|booster|card|pack")
_BOX_SIZES = (10, 12, 15, 16, 20, 24, 30, 36)


def read_title(title: str) -> Contents:
    # NFKC makes one form of full-width and half-width letters, digits and kana.
    text = unicodedata.normalize("NFKC", title).casefold().translate(_CROSSES)
    text = _KANJI_NUMBER.sub(_in_digits, text)
    text = _NOT_WHAT_IS_SOLD.sub(" ", text)
    is_box, packs = bool(re.search(_BOX, text)), _number(_PACKS, text)
    for remark, pattern in _OTHER.items():
        # A date such as 12/26 looks like a card's number.
        if re.search(pattern, text) and not (remark == "a single card" and (is_box or packs)):
            return Contents(Unit.OTHER, remark=remark)
    if "中古" in text and not (is_box or packs) and _CARDS.search(text):
        return Contents(Unit.OTHER, remark="a single card")
    if re.search("選択|選べる|お選び", text) and is_box and (packs or re.search(_CARTON, text)):
        return Contents(Unit.UNKNOWN, remark="a choice of units")

    # From the largest unit down, since a title also names what is inside.
    if re.search(_CARTON, text):
        return _cartons(text)
    if re.search(
        "バラ(?:売り|パック|[ \\d)】]|$)" if is_box else "バラ(?![ァ-ー])|単品", text
    ) and (packs or not is_box):
        return Contents(Unit.PACK, (packs or 1) * (_multiple(text) or 1))
    if is_box:
        return _boxes(text, packs)
    if packs in _BOX_SIZES and re.search(rf"[【(\[]{_PACKS}[】)\]]|{_PACKS}入", text):
        # Rakuten Books names a box by its packs alone.
        return Contents(Unit.BOX, _multiple(text) or 1, packs)
    if packs:
        return Contents(Unit.PACK, packs * (_multiple(text) or 1))
    return Contents(Unit.UNKNOWN, items=None if _CARDS.search(text) else _multiple(text) or 1)


def _cartons(text: str) -> Contents:
    inside = re.findall(rf"{_N} ?{_BOX}|{_BOX} ?[×*x] ?([1-9]\d?)", text)
    # Such a title often says 1BOX as well.
    boxes = max((int(before or after) for before, after in inside), default=1)
    count = _number(rf"{_N} ?{_CARTON}|{_CARTON} ?[×*x] ?([1-9])(?!\d| ?{_BOX})", text)
    packs = _number(_PACKS, text)
    if packs and packs > max(_BOX_SIZES):
        packs = packs // boxes if boxes > 1 and packs % boxes == 0 else None
    return Contents(Unit.CARTON, count or 1, packs, boxes if boxes > 1 else None)


def _boxes(text: str, packs: int | None) -> Contents:
    named = [int(a or b) for a, b in re.findall(rf"{_N}{_BOX}|{_N} {_BOX} ?セット", text)]
    count = max([*named, _multiple(text) or 1])
    if count == 1 and re.search(rf"{_BOX} ?セット|各1{_BOX}", text):
        return Contents(Unit.UNKNOWN, remark="a set of boxes, without their number")
    if count == 1 and (len(named) > 1 or re.search(rf"(?:^| )[2-9] {_BOX}|ex[2-9]{_BOX}", text)):
        # Several products of one box each, or a number that may be part of a name.
        return Contents(Unit.BOX, remark="boxes whose number is not plain")
    if packs and count > 1 and not re.search(rf"{_PACKS}入", text):
        # It may be the packs of one box, or of them all.
        packs = packs // count if packs > max(_BOX_SIZES) and packs % count == 0 else None
    return Contents(Unit.BOX, count, packs if packs and packs > 1 else None)


def _in_digits(number: re.Match[str]) -> str:
    tens, ones = number.groups()
    return (
        str(10 * len(tens) + ("一二三四五六七八九".index(ones) + 1 if ones else 0))
        if number[0]
        else ""
    )


def _multiple(text: str) -> int | None:
    # In "5枚入り×30" the number is of packs, which the box holds.
    return _number(f"{_TIMES}|{_SET_OF}", re.sub(r"枚(?:入り?)?\)? ?[×*x] ?\d+", " ", text))


def _number(pattern: str, text: str) -> int | None:
    """Return the largest number that the pattern finds: "1パック5枚入り 30パック" sells 30."""
    found = (group for match in re.finditer(pattern, text) for group in match.groups())
    return max((int(group) for group in found if group), default=None)
