"""A report's layout, written once for both text and HTML. The templates escape every value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlcat.pages import words

if TYPE_CHECKING:
    import jinja2


class Finding(NamedTuple):
    text: str
    serious: bool = False


@dataclass(frozen=True)
class Grid:
    """A table of text, with a mapping from heading to cell for each row."""

    rows: Sequence[Mapping[str, str]]
    text: Collection[str]  # the headings that align left; the others hold numbers

    @property
    def header(self) -> list[str]:
        """The headings of the columns that are not empty."""
        headings = self.rows[0] if self.rows else ()
        return [heading for heading in headings if any(row[heading] for row in self.rows)]

    def __str__(self) -> str:
        from rich.cells import cell_len

        def aligned(heading: str) -> list[str]:
            cells = [heading, *(row[heading] for row in self.rows)]
            width = max(map(cell_len, cells))
            padded = ((cell, " " * (width - cell_len(cell))) for cell in cells)
            return [cell + pad if heading in self.text else pad + cell for cell, pad in padded]

        lines = zip(*map(aligned, self.header), strict=True)
        return "\n".join("  ".join(line).rstrip() for line in lines)


@dataclass(frozen=True)
class Panel:
    """A titled table, with what it shows put into words."""

    title: str
    table: Grid
    facts: Sequence[str] = ()  # under the title
    findings: Sequence[Finding] = ()
    footnotes: Sequence[str] = ()
    details: Sequence[tuple[str, Grid]] = ()  # more tables by title, folded away, in HTML only

    def __str__(self) -> str:
        bullets = [f"{'!' if serious else '-'} {text}" for text, serious in self.findings]
        blocks = [self.title, *self.facts], [str(self.table)], bullets, self.footnotes
        return "\n\n".join(filter(None, map("\n".join, blocks)))

    def html(self, template: str = "panel.html", package: str = "sqlcat.pages", **more: Any) -> str:
        """The panel as HTML. Another package's template may extend `panel.html`."""
        return _templates(package).get_template(template).render(panel=self, **more)


@cache
def _templates(package: str) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in (package, "sqlcat.pages")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["words"] = words
    environment.filters["figure"] = words.figure
    environment.filters["at"] = lambda share: f"{100 * share:.2f}%"
    return environment
