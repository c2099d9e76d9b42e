from contextlib import ExitStack

import pytest
from pydantic import TypeAdapter

from parcelca import Study
from parcelca.workshop.session import Action, open_workshop
from tests.report.conftest import browser  # noqa: F401
from tests.workshop.town import write_town

ACTIONS = TypeAdapter(Action)


@pytest.fixture(scope="session")
def study_file(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("town"))


@pytest.fixture
def hold(study_file, tmp_path):
    """Opens a workshop without a server, after closing the last. It has `do` for plain actions."""
    with ExitStack() as opened:

        def start(path=study_file, out=tmp_path / "ideas"):
            opened.close()
            session = opened.enter_context(open_workshop(Study.from_file(path), path, out, 1))
            session.do = lambda *each: [session.act(ACTIONS.validate_python(a)) for a in each]
            return session

        yield start
