"""The manual as a whole: its links lead somewhere, and no page is left out."""

import re

from harness import ROOT

PAGES = sorted((ROOT / "docs").glob("*.md"))


def links_of(page):
    """Each as the file that it leads to, and the anchor or an empty text."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in [ROOT / "README.md", *PAGES]
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links_of(ROOT / "README.md")}
    assert {target for target in linked if target.suffix == ".md"} == set(PAGES)
