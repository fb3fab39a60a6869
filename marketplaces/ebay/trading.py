"""Call the Trading API, which uses XML and reports failures with a 200.

eBay ends some Trading calls on 2027-06-30. It has named no end for the four that Sooner uses.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from domain.connections.tokens import Access
from domain.errors import AccessDenied, PlatformUnavailable, QuotaSpent, UnknownError
from marketplaces.ebay import budgets
from marketplaces.ebay.rest import Rest
from marketplaces.http import Connections
from marketplaces.quoting import quoted
from marketplaces.reading import ReplyLimit
from marketplaces.renewing import with_token

_NAMESPACE = "urn:ebay:apis:eBLBaseComponents"
# A page has 200 listings, and each can have hundreds of variations.
_LIMIT = ReplyLimit(megabytes=64, values=2_000_000)
_VERSION = "1451"
_BAD_TOKEN = {931, 932, 21916984, 21917053}
_QUOTA_SPENT = 518


@dataclass(frozen=True, slots=True)
class Error:
    code: int
    is_warning: bool
    # The error is on eBay's side, and no fault of the request.
    is_passing: bool
    # The values that the error names, such as a listing's id.
    about: frozenset[str]
    words: str | None


class Trading:
    def __init__(self, rest: Rest, http: Connections) -> None:
        self._settings, self._tokens, self._http = rest.settings, rest.tokens, http

    async def read(self, access: Access, name: str, **fields: object) -> Element:
        reply = await self.call(access, name, **fields)
        if reply.findtext("Ack") not in ("Success", "Warning"):
            raise failure(reply)
        return reply

    async def has_out_of_stock_control(self, access: Access) -> bool:
        reply = await self.read(
            access, "GetUserPreferences", ShowOutOfStockControlPreference="true"
        )
        return reply.findtext("OutOfStockControlPreference") == "true"

    async def call(self, access: Access, name: str, **fields: object) -> Element:
        """Return the reply's root element without namespaces, whatever its `Ack` says."""
        request = _filled(Element(f"{name}Request", xmlns=_NAMESPACE), fields)
        reply = await with_token(
            self._tokens.cached(access),
            partial(self._tokens.refresh, access),
            lambda token: self._post(access, token, name, request),
            lambda reply: _codes(reply) & _BAD_TOKEN,
        )
        if refused := _codes(reply) & _BAD_TOKEN:
            raise AccessDenied(
                f"The grant does not cover eBay's Trading API (error {min(refused)})."
            )
        if _QUOTA_SPENT in _codes(reply):
            raise QuotaSpent(
                f"eBay says that the day's Trading calls are spent (error {_QUOTA_SPENT})."
            )
        return reply

    async def _post(self, access: Access, token: str, name: str, request: Element) -> Element:
        await access.budget.spend(budgets.TRADING)
        reply = await self._http.exchange(
            "eBay",
            self._settings.timeout_seconds,
            "POST",
            self._settings.url("/ws/api.dll"),
            limit=_LIMIT,
            content=ElementTree.tostring(request, "utf-8", xml_declaration=True),
            headers={
                "Accept": "text/xml",
                "Content-Type": "text/xml",
                "X-EBAY-API-IAF-TOKEN": token,
                "X-EBAY-API-CALL-NAME": name,
                "X-EBAY-API-SITEID": str(self._settings.site_id),
                "X-EBAY-API-COMPATIBILITY-LEVEL": _VERSION,
            },
        )
        try:
            root = ElementTree.fromstring(reply.content)
        except ElementTree.ParseError:
            root = Element("")
        if reply.status != 200 or root.tag != f"{{{_NAMESPACE}}}{name}Response":
            raise PlatformUnavailable(
                f"eBay answered {reply.status}, but not with what was asked for.",
                retry_after_seconds=reply.retry_after_seconds,
            )
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root


def errors(reply: Element) -> list[Error]:
    return [
        Error(
            code=number(each, "ErrorCode") or 0,
            is_warning=each.findtext("SeverityCode") == "Warning",
            is_passing=each.findtext("ErrorClassification") == "SystemError",
            about=frozenset(value.text or "" for value in each.findall("ErrorParameters/Value")),
            words=each.findtext("LongMessage") or each.findtext("ShortMessage"),
        )
        for each in reply.findall("Errors")
    ]


def failure(reply: Element) -> PlatformUnavailable:
    message = f"eBay's Trading API gave the errors {sorted(_codes(reply))}."
    for error in errors(reply):
        if not (error.is_warning or error.is_passing):
            return UnknownError(message + quoted(error.words), code=error.code)
    return PlatformUnavailable(message)


def number(element: Element, path: str) -> int | None:
    text = (element.findtext(path) or "").strip()
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _codes(reply: Element) -> set[int]:
    return {error.code for error in errors(reply)}


def _filled(element: Element, content: object) -> Element:
    """Fill an element: a mapping gives children, a list repeats its tag, and None omits it."""
    if not isinstance(content, Mapping):
        element.text = str(content)
        return element
    for tag, value in content.items():
        for each in value if isinstance(value, list) else [value] * (value is not None):
            _filled(ElementTree.SubElement(element, tag), each)
    return element
