import re

from scripts.generated import generated_files
from tests.needs import ROOT
from tests.sketch import steady_steps
from tracekit.schema.findings import RULES
from tracekit.schema.vocabulary import CopyCause, IdleCause
from tracekit.trace.presets import PRESETS


def test_generated_files_are_current():
    """After a deliberate change run `make samples`."""
    for path, content in generated_files(ROOT / "sample_traces").items():
        assert (ROOT / path).read_text(encoding="utf-8") == content, path


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("*/*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else [""]
            assert anchor in map(anchor_of, headings), (page.name, name, anchor)


def test_every_preset_has_a_recipe_and_every_request_column_a_meaning():
    recording, formats = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("recording.md", "formats.md"))
    assert [preset.stack for preset in PRESETS if f"| {preset.stack} |" not in recording] == []
    columns = steady_steps().analyze().requests.columns
    assert [column for column in columns if f"`{column}`" not in formats] == []


def test_every_rule_and_cause_is_explained():
    page = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
    assert [name for name in (*RULES, *IdleCause.labels(), *CopyCause.labels()) if f"`{name}`" not in page] == []


def test_the_samples_stay_small():
    assert sum(path.stat().st_size for path in (ROOT / "sample_traces").iterdir()) < 3_000_000
