import contextlib

import pytest
from hypothesis import settings

from goalgate.engine.config.home import Home
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.scripted_model import ScriptedModel
from support.acp import AcpClient, check_frames
from support.clock import ManualClock, start_host
from support.editor import Editor
from support.platforms import Platforms
from support.rig import Rig

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@contextlib.contextmanager
def open_rig(folder, home):
    with ScriptedModel() as model:
        rig = Rig(folder.resolve(), home, model)
        try:
            yield rig
        finally:
            for client in rig.clients:
                client.kill()
        assert model.refusals == [], "the real service would have refused a request"
        for client in rig.clients:
            if isinstance(client, AcpClient):
                check_frames(client.frames, client.asked)


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home").resolve()
    yield home
    stop_server(Home(home, home))
    assert not (home / "server.log").exists() or (home / "server.log").read_text() == ""


@pytest.fixture
def rig(tmp_path, shared_home):
    """With a server process that other tests use too."""
    with open_rig(tmp_path, shared_home) as rig:
        yield rig
    (shared_home / "config.toml").unlink(missing_ok=True)  # or it would govern the next test


@pytest.fixture
def own_rig(tmp_path):
    """With a home of its own, for tests that configure, kill or restart the server."""
    home = tmp_path.resolve() / "home"
    with open_rig(tmp_path, home) as rig:
        yield rig
    stop_server(Home(home, home))


@pytest.fixture
def timed_rig(own_rig):
    """With a server whose clock is `rig.clock`."""
    home = Home(own_rig.home, own_rig.home)
    own_rig.clock = ManualClock()
    own_rig.host = start_host(home, own_rig.clock)
    yield own_rig
    stop_server(home)
    own_rig.host.join()


@pytest.fixture
def platforms():
    with Platforms() as stand_ins:
        yield stand_ins


@pytest.fixture
async def open_editor(rig):
    editors = []

    async def start(*flags, rig=rig, **settings):
        editors.append(Editor(rig))
        return await editors[-1].start(*flags, **settings)

    yield start
    for editor in editors:
        await editor.stop()
