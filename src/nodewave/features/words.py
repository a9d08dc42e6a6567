"""Free text as TF-IDF, with the logarithm of each count."""

import re
import unicodedata
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.tables.ids import number_ids, positions_in

MOST_WORDS = 50_000
# Chinese and Japanese have no spaces, so each of their characters is a word. The vowel signs of
# Indic scripts and Thai belong to their words.
WORD = r"[\u3040-\u9fff]|(?:[^\W\u3040-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0970-\u0eff]){2,}"


def learn_words(texts: pl.Series) -> tuple[tuple[str, ...], np.ndarray | None]:
    """Return the most frequent of the words that are in two texts or more, and their weights."""
    words, counts = _count(texts, WORD)
    n_texts = np.bincount(counts.indices, minlength=len(words))
    table = pl.DataFrame({"word": words, "texts": n_texts, "total": counts.sum(axis=0)})
    kept = table.filter(pl.col("texts") > 1).top_k(MOST_WORDS, by=["total", "word"]).sort("word")
    if kept.is_empty():
        return (), None
    idf = 1 + np.log((1 + len(texts)) / (1 + kept["texts"].to_numpy()))
    return tuple(kept["word"]), idf / idf.mean()


def weigh_words(texts: pl.Series, vocabulary: Any, idf: Any, word: str) -> sparse.csr_array:
    _, counts = _count(texts, word, pl.Series(vocabulary, dtype=pl.String))
    counts.data = ((1 + np.log(counts.data)) * idf[counts.indices]).astype(np.float32)
    return counts


def _count(texts: pl.Series, word: str, words: Any = None) -> tuple[pl.Series, sparse.csr_array]:
    """Count the given words, or all. Each distinct piece between spaces is taken apart once."""
    pieces = texts.fill_null("").str.split(" ")
    distinct, (codes,) = number_ids([pieces.explode()])
    find = re.compile(word).findall
    parts = [find(unicodedata.normalize("NFKC", p).casefold()) for p in distinct.to_list()]
    found = pl.Series(list(chain.from_iterable(parts)), dtype=pl.String)
    words = found.unique(maintain_order=True) if words is None else words
    columns = positions_in(words, found)
    in_texts = _rows(pieces.list.len().to_numpy(), codes, len(distinct))
    return words, in_texts @ _rows(list(map(len, parts)), columns, len(words))


def _rows(lengths: Any, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Return a matrix with a 1 at each of the ``columns`` but -1, in rows of these lengths."""
    ends = np.append(0, np.cumsum(lengths)).astype(np.int32)
    entries = (columns >= 0).astype(np.float32), columns.clip(0), ends
    return sparse.csr_array(entries, (len(lengths), width))  # a product leaves out the zeros
