import os
import subprocess
import sys

from tests.needs import ROOT


def test_the_wheel_works_outside_the_checkout(tmp_path):
    def run(*words, **settings):
        return subprocess.run(
            [sys.executable, *map(str, words)], check=True, capture_output=True, text=True, cwd=tmp_path, **settings
        ).stdout

    run("-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path, ROOT)
    run("-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", *tmp_path.glob("*.whl"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert run("-c", "import tracekit; print(tracekit.__file__)", env=environment).startswith(str(tmp_path))
    assert (tmp_path / "site" / "tracekit" / "py.typed").exists()
    run("-m", "tracekit", "demo", env=environment)
    assert "kernel-bound" in run("-m", "tracekit", "report", "tracekit-demo/orchid.sqlite", env=environment)
