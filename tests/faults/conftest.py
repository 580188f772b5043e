from tests.commands.conftest import site  # noqa: F401
