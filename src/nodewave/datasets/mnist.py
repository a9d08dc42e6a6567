"""The handwritten digits of LeCun, Cortes & Burges."""

import numpy as np

from nodewave.datasets.fetch import SignalData, fetch
from nodewave.readers.api import grid_graph

URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"


def load_mnist() -> SignalData:
    """60,000 and 10,000 images as 784 bytes each, on the 8-neighbour graph of the pixels.

    >>> nw.datasets.load_mnist().train[0].shape
    (60000, 784)
    """
    return SignalData(grid_graph(28, 28), _split("train"), _split("t10k"))


def _split(part: str) -> tuple[np.ndarray, np.ndarray]:
    names = f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz"
    images, labels = (np.frombuffer(fetch(f"mnist/{name}", URL + name), np.uint8) for name in names)
    return images[16:].reshape(-1, 784).copy(), labels[8:].astype(int)  # after their headers
