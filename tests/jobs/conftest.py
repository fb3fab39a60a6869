from tests.inventory.conftest import sooner, us

__all__ = ["sooner", "us"]
