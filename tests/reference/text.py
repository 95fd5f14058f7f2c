"""Encoders of a label's words and trigrams."""

import re
import string
from functools import cache
from types import SimpleNamespace

from tests.reference.labels import NULL
from tests.reference.rows import PRIME, md5_tail
from tests.reference.supervised import Sample, Statistics, targets_of
from tests.reference.unsupervised import spelled


def _lower(label):
    return "".join(letter.lower()[0] for letter in label)


def words_of(label, delimiter):
    marks = delimiter or string.punctuation + string.whitespace
    pieces = re.split(f"[{re.escape(marks)}]", _lower(label or ""))
    return {piece.strip(" ") for piece in pieces} - {""}


def _kept_words(feature, train):
    scheme, options = feature.scheme, feature.options
    counts = {
        word: scheme.total(i for i in scheme.learned if word in train[i])
        for word in set().union(*(train[i] for i in scheme.learned))
    }
    least = options.get("min_share", 0) * scheme.total(scheme.learned)
    ranked = sorted(counts, key=lambda word: (-counts[word], word))[: options.get("top")]
    return {word for word in ranked if counts[word] >= max(least, options.get("min_count", 0))}


def word_target(feature, options):
    scheme, smooth = feature.scheme, options.get("smooth", 20)
    train, data = (
        [words_of(label, options.get("delimiter")) for (label,) in labels]
        for labels in (feature.train_labels, feature.labels)
    )
    kept = _kept_words(feature, train)

    @cache
    def sample(targets, rows, word):
        having = [i for i in rows if word is None or word in train[i]]
        return Sample([(targets[i], scheme.weight[i]) for i in having if targets[i] is not None])

    def values(targets, row):
        everything, found = sample(targets, scheme.visible[row], None), []
        for word in data[row] & kept:
            if (own := sample(targets, scheme.visible[row], word)).n:
                trust = Statistics.trust(SimpleNamespace(all=everything, groups=()), own, smooth)
                found.append(trust * own.mean + (1 - trust) * everything.mean)
        if not found:
            return [everything.mean] * 3
        return [sum(found) / len(found), min(found), max(found)]

    columns = []
    for suffix, targets in targets_of(scheme, options):
        rows = [values(tuple(targets), row) for row in range(len(data))]
        for place, summary in enumerate(["mean", "min", "max"]):
            columns.append((f"{suffix}_{summary}", [row[place] for row in rows]))
    return columns


def minhash(feature, options):
    def least(label, j):
        if label == NULL:
            return -1
        text = _lower(spelled(label))
        a, b = (1 + md5_tail(f"{name}{j}") % (PRIME - 1) for name in "ab")
        trigrams = [text[i : i + 3] for i in range(len(text) - 2)] or [text]
        return min((md5_tail(trigram) * a + b) % PRIME for trigram in trigrams)

    size = options.get("size", 30)
    return [(f"_{j}", [least(label, j) for label in feature.labels]) for j in range(size)]
