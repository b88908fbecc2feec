"""The page's frame, with its style and its script inside it."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from xml.etree.ElementTree import Element, tostring

from woodlot.inspection.report.page.markup import tag

Sections = Mapping[tuple[str, str], Sequence[Element]]
"""The page's sections. Each key is a heading in plain words, and the usual term for it."""

_MOST_BYTES = 1_900_000
"""The most bytes of content. It leaves a 2 MB file room for its title and the viewer's controls."""
_SCRIPTS = ("elements", "charts", "threshold", "trees", "stepper", "main")


def page(title: str, subtitle: str, sections: Sections, *, shows_risk: bool = False) -> str:
    """Return the page's HTML, whose security policy allows only its script and no fetching.

    With `shows_risk`, green and orange are kept for low and high risk.
    """
    links, main = tag("nav", aria_label="Sections"), tag("main", aria_busy="true")
    for (heading, term), content in sections.items():
        anchor = heading.lower().replace(" ", "-")
        links.append(tag("a", heading, href=f"#{anchor}"))
        main.append(
            tag("section", tag("hgroup", tag("h2", heading), tag("p", term)), *content, id=anchor)
        )
    header = tag("header", tag("h1", title), tag("p", subtitle), links)
    script = "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS)
    return Template(_read("page.html")).substitute(
        title=escape(title),
        palette="risk" if shows_risk else "plain",
        style=_read("report.css") + _read("trees.css"),
        header=tostring(header, "unicode", "html"),
        main=tostring(main, "unicode", "html"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def room_left(sections: Sections) -> int:
    """Return the number of bytes that may still be added to a page of these sections."""
    return _MOST_BYTES - len(page("", "", sections).encode())


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
