from tests.ledger.conftest import postgres  # noqa: F401
