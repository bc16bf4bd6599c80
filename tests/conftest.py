import functools
import gzip
import os

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, settings

import tracekit
from tests import needs, sketch
from tracekit.cli.main import OUR_FAULT, main
from tracekit.simulate.orchid import orchid

settings.register_profile(
    "quick",
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, phases=list(Phase), max_examples=2000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def real():
    """Analyses a real capture by name."""
    load = functools.cache(lambda name: tracekit.load(needs.real_capture(name)))
    return functools.cache(lambda name, **options: tracekit.analyze(load(name), **options))


@pytest.fixture(scope="session")
def orchid_recording():
    return orchid(batches=64)


@pytest.fixture(scope="session")
def orchid_path(orchid_recording):
    return sketch.save(orchid_recording)


@pytest.fixture
def unpacked(tmp_path):
    """Unpacks a real capture, for tools that need plain SQLite."""

    def unpack(name):
        path = tmp_path / f"{name}.sqlite"
        path.write_bytes(gzip.decompress(needs.real_capture(name).read_bytes()))
        return path

    return unpack


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    # Before 8.2, click mixes the two streams unless told otherwise.
    runner = CliRunner(**{"mix_stderr": False} if hasattr(CliRunner(), "mix_stderr") else {})

    def run(*words):
        result = runner.invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code != OUR_FAULT, result.stderr
        return result

    return run


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
