"""20 Newsgroups by date (Lang; Rennie), as word counts on a graph of words."""

import hashlib
import io
import re
import tarfile

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from nodewave.datasets.fetch import SignalData, fetch
from nodewave.readers.api import knn_graph

URL = "http://qwone.com/~jason/20Newsgroups/20news-bydate.tar.gz"
QUOTE = re.compile(r"(?m)^(?:[>|].*|In article.*|.*(?:writes|wrote|says|said):.*)$")


def load_20news(n_words: int = 10_000) -> SignalData:
    """11,314 and 7,532 posts, without headers, quotes and signatures, as sparse counts.

    The nodes are the most frequent words of the training posts. Each is joined to the 16 nearest
    by cosine, in a 100-dimensional SVD of those posts.

    >>> nw.datasets.load_20news(n_words=200).graph.n_nodes
    200
    """
    posts = _posts(fetch("20news/20news-bydate.tar.gz", URL, lambda tar: _summary(_posts(tar))))
    (texts, labels), (test_texts, test_labels) = (_split(posts, part) for part in ("train", "test"))
    words = CountVectorizer(stop_words="english", max_features=n_words, token_pattern=r"[a-z]{2,}")
    counts = sparse.csr_array(words.fit_transform(texts), dtype=np.float32)
    weighted = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    vectors = TruncatedSVD(100, random_state=0).fit_transform(weighted.T)
    graph = knn_graph(vectors, 16, "cosine", ids=words.get_feature_names_out())
    test_counts = sparse.csr_array(words.transform(test_texts), dtype=np.float32)
    return SignalData(graph, (counts, labels), (test_counts, test_labels))


def _posts(archive: bytes) -> dict[str, bytes]:
    """Return the posts by ``split/group/number``, in the order of those names."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        files = {"/".join(m.name.split("/")[-3:]): tar.extractfile(m) for m in tar if m.isfile()}
        return {name: file.read() for name, file in sorted(files.items()) if file}


def _summary(posts: dict[str, bytes]) -> bytes:
    """Stand for the content alone, since copies of the archive are packed differently."""
    return b"".join(name.encode() + hashlib.sha256(post).digest() for name, post in posts.items())


def _split(posts: dict[str, bytes], part: str) -> tuple[list[str], np.ndarray]:
    names = [name for name in posts if name.split("/")[0].endswith(part)]
    bodies = (posts[name].decode("latin1").partition("\n\n")[2] for name in names)
    texts = [QUOTE.sub("", re.split(r"\n--+ *\n", body)[0]) for body in bodies]
    return texts, np.array([name.split("/")[1] for name in names])
