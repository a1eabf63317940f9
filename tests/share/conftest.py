import pytest

from support.sharing import Peer, stand_in


@pytest.fixture
def start():
    """Starts a process on a runtime. The test fails if one ends badly, as after an unsafe call."""
    peers = []

    def one(runtime, under=(), device=0, **variables):
        library, settings = stand_in(runtime) if isinstance(runtime, str) else (runtime, {})
        peers.append(Peer(library, under, **settings | variables))
        return peers[-1] if device is None else peers[-1].use(device)

    yield one
    for peer in reversed(peers):
        peer.end()
