"""From a column's values to categories: tuples of text and None, or RARE, or UNSEEN."""

import re
import unicodedata
from collections import Counter
from fractions import Fraction
from functools import cached_property

from tests.reference.rows import as_list, cell, evaluate

RARE, UNSEEN, NULL = "rare", "unseen", (None,)


class Bin(str):
    """The label of a number's bin, which knows its place."""

    def __new__(cls, x, edges):
        names = [f"{edge:.6g}".replace("-", "minus ") for edge in edges]
        place = sum(edge < x for edge in edges)
        starts = ["up", *names]
        label = f"{starts[place]} to {names[place]}" if place < len(edges) else f"over {starts[-1]}"
        self = super().__new__(cls, label if edges else "any")
        self.place = place
        return self


def text(value):
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        assert value.is_integer(), "a fractional number is no label"
        return str(int(value))
    return str(value)


def _is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def listed(labels):
    return [tuple(text(part) for part in as_list(label)) for label in labels]


def suffixes(categories):
    """Each flag's name suffix, or `_?` where the label needs a slug or could collide."""

    def word(part):
        return re.sub("[ .]", "_", part) if isinstance(part, Bin) else part

    spelled = [
        "other" if c == RARE else "_".join("null" if part is None else word(part) for part in c)
        for c in categories
    ]
    bare = [re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", s).casefold()) for s in spelled]
    return [
        f"_{name}"
        if bare.count(letters) == 1 and (c == RARE or not {"null", "other"} & set(c))
        else "_?"
        for c, name, letters in zip(categories, spelled, bare, strict=True)
    ]


class Feature:
    def __init__(self, name, options, scheme):
        self.name, self.options, self.scheme = name, options, scheme
        self.missing = options.get("missing", "category")

    def _edges(self, train, bins):
        """As numpy's quantiles of the rows, each repeated for its weight, in exact arithmetic."""
        if isinstance(bins, list):
            return bins
        weights = {x: w for x, w in self.count(train).items() if x is not None and w}
        unit = min(1, *weights.values())

        def nth(row):
            passed = 0
            for x in sorted(weights):
                passed += weights[x] / unit
                if passed > row:
                    break
            return Fraction(x)

        edges = set()
        for i in range(1, bins):
            row, part = divmod(Fraction(sum(weights.values()) / unit - 1) * i / bins, 1)
            edges.add(float(nth(row) + (nth(row + 1) - nth(row)) * part))
        return sorted(edges - {min(weights), max(weights)})

    def _binned(self, name, tables):
        bins = self.options.get("bins")
        bins = bins.get(name) if isinstance(bins, dict) else bins
        if not (bins and any(map(_is_number, tables[0]))):
            return tables
        gaps = [None, *self.options.get("missing_values", [])]
        tables = [[None if x in gaps else x for x in values] for values in tables]
        edges = self._edges(tables[0], bins)
        return [[x if x is None else Bin(x, edges) for x in values] for values in tables]

    @cached_property
    def columns(self):
        names = as_list(self.options.get("from", self.name))
        return list(map(self._binned, names, self._read))

    @cached_property
    def _read(self):
        """(training values, data values) for each column that the feature reads."""
        tables = self.scheme.train, self.scheme.data
        if "sql" in self.options:
            return [[evaluate(self.options["sql"], rows) for rows in tables]]
        return [
            [[cell(row, column) for row in rows] for rows in tables]
            for column in as_list(self.options.get("from", self.name))
        ]

    @cached_property
    def integer(self):
        """Whether each column's labels sort by value."""
        added = [group for group in self.options.get("map", {}).values() if group is not None]
        if isinstance(self.missing, dict):
            added.append(self.missing["fill"])
        return [
            "prefix" not in self.options
            and all(_is_number(value) for value in [*train, *data, *added] if value is not None)
            for train, data in self.columns
        ]

    def sort_key(self, category, bins_by_value=True):
        if category == RARE:
            return (1,)
        if bins_by_value:
            category = [f" {x.place:03}" if isinstance(x, Bin) else x for x in category]
        return 0, [
            (1,) if part is None else (0, int(part) if integer else part)
            for part, integer in zip(category, self.integer, strict=True)
        ]

    def _reduce(self, value):
        if isinstance(value, Bin):
            return value
        label, options = text(value), self.options
        if label is None:
            return None
        if options.get("trim"):
            label = label.strip(" ")
        if options.get("lower"):
            label = "".join(letter.lower()[0] for letter in label)
        if label in map(text, options.get("missing_values", [])):
            return None
        label = label[: options.get("prefix")]
        groups = {text(key): text(group) for key, group in options.get("map", {}).items()}
        return groups.get(label, label)

    def _filler(self, train, integer):
        if isinstance(self.missing, dict):
            return text(self.missing["fill"])
        counts = self.count(train)
        counts.pop(None, None)
        if self.missing != "mode" or not counts:
            return None
        return min(counts, key=lambda label: (-counts[label], int(label) if integer else label))

    @cached_property
    def _labels(self):
        trains, datas = [], []
        for (train, data), integer in zip(self.columns, self.integer, strict=True):
            train, data = ([self._reduce(value) for value in column] for column in (train, data))
            filler = self._filler(train, integer)
            trains.append([filler if label is None else label for label in train])
            datas.append([filler if label is None else label for label in data])
        return list(zip(*trains, strict=True)), list(zip(*datas, strict=True))

    @property
    def train_labels(self):
        return self._labels[0]

    @property
    def labels(self):
        """Each data row's label before pooling."""
        return self._labels[1]

    def count(self, values):
        counts = Counter()
        for i, weight in self.scheme.weight.items():
            counts[values[i]] += weight
        return counts

    def most_frequent(self, counts):
        return sorted(counts, key=lambda c: (-counts[c], self.sort_key(c, bins_by_value=False)))

    def _skipped(self, label):
        return self.missing == "skip" and None in label

    @cached_property
    def kept(self):
        counts = self.count(self.train_labels)
        total = sum(counts.values())
        ranked = [label for label in self.most_frequent(counts) if not self._skipped(label)]
        return {
            label
            for label in ranked[: self.options.get("top")]
            if counts[label] >= self.options.get("min_count", 0)
            and counts[label] / total >= self.options.get("min_share", 0)
        }

    @cached_property
    def train_categories(self):
        """Skipped NULLs are the one group UNSEEN, unless the feature pools."""
        pools = {"top", "min_count", "min_share"} & set(self.options)
        rest = RARE if pools else UNSEEN
        return [label if label in self.kept else rest for label in self.train_labels]

    @cached_property
    def counts(self):
        counts = self.count(self.train_categories)
        counts.pop(UNSEEN, None)
        return counts

    @cached_property
    def vocabulary(self):
        return sorted(self.counts, key=self.sort_key)

    def _category(self, label):
        if label in self.kept:
            return label
        if RARE in self.counts:
            return RARE
        return UNSEEN

    @cached_property
    def categories(self):
        """Each data row's category."""
        return [self._category(label) for label in self.labels]
