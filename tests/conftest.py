import pytest

pytest.register_assert_rewrite("support.harness")

from support import emulated_root  # noqa: E402


@pytest.fixture
def emulated(tmp_path):
    """Makes a synthetic machine, and gives its root."""

    def make(count=1, model="mi100"):
        root = tmp_path.resolve() / f"{model}-x{count}"
        emulated_root.make(str(root), count, model)
        return root

    return make
