import pytest

from tests.integration import account

REACHABLE = '[settings]\nSOONER_PUBLIC_URL = "https://tunnel.test"\nSOONER_PORT = 8000\n'


def read(tmp_path, text):
    (path := tmp_path / "sandbox.toml").write_text(text)
    return account.read(path)


def test_ebay_is_tried_at_its_sandbox(tmp_path):
    settings, links = read(tmp_path, f"{REACHABLE}[ebay]")

    assert (settings["SOONER_EBAY__API_URL"], links) == (account.EBAY_SANDBOX, {"ebay": {}})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f'{REACHABLE}SOONER_EBAY__API_URL = "https://api.ebay.com"\n[ebay]', "Only eBay's"),
        (f"{REACHABLE}[etsy]", "some of: ebay"),
        (REACHABLE, "some of: ebay"),
        ("[ebay]", "needs SOONER_PUBLIC_URL"),
    ],
)
def test_a_file_that_is_not_for_a_sandbox_is_refused(tmp_path, text, said):
    with pytest.raises(ValueError, match=said):
        read(tmp_path, text)
