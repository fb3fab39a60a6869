"""List the errors of TikTok's that the simulator gives, each with a message like TikTok's own."""

INVALID = 36009004
_MESSAGES = {
    101000: "Invalid query or header. The access token does not belong to this shop.",
    105002: "Expired credentials. The 'access_token' or 'x-tts-access-token' header has expired.",
    105005: "Access denied. This app is not authorized to access the endpoint.",
    106001: "Invalid credentials. The 'sign' query parameter is invalid.",
    106013: "Missing identifier. The 'shop_cipher' query parameter is required.",
    12052032: "The product does not exist.",
    12052055: "The SKU stock exceed limit.",
    12052097: "The warehouse does not exist",
    12052180: "The total number of search results can not exceed 10000.",
    12052382: "Can't edit Dilayani Tokopedia warehouse quantity",
    12052393: "The stock cannot be decreased during a promotion.",
    12052990: "Check failed",
    21001001: "Invalid parameters.",
    21008025: "Seller cannot operate orders which are fulfilled by platform",
    21008106: "This interface cannot be used in this region.",
    21008111: "The order does not belong to the current shop.",
    21011001: "Package not found.",
    21011007: "Package item has after-sale request, please process the after-sale request first.",
    21011020: "These orders are already shipped.",
    21011022: "Invalid tracking number or provider ID.",
    21011025: "Duplicate tracking number.",
    21011030: "fulfillment not allow update tracking no",
    21011041: "The order has been cancelled.",
    21011050: "The tracking number can only be updated within a certain number of hours.",
    21011051: "The tracking number can only be updated once.",
    36004001: "rt has expired",
    36004004: "invalid auth code",
    36004005: "can not find related auth record",
    36009002: "Too many requests.",
    36009007: "Request timeout.",
}


class ApiError(Exception):
    def __init__(self, code: int, message: str | None = None, status: int = 200) -> None:
        self.code, self.message, self.status = code, message or _MESSAGES[code], status

    def body(self) -> dict[str, object]:
        return {"code": self.code, "message": self.message}
