"""The usual names of columns, in the form that `plain` gives them."""

import re

ID = ("id", "nodeid", "node", "vertex", "vertexid")
INDEX = ("index", "unnamed0")  # the row labels that pandas writes
UNNAMED = "(index)"  # what a first column without a name is called here
LABEL = ("label", "labels", "class", "target", "classlabel", "nodelabel", "nodelabels")
WEIGHT = ("weight", "weights", "w", "edgeweight")
EDGE_TYPE = (
    "type",
    "relation",
    "kind",
    "interaction",
    "edgetype",
    "relationtype",
    "reltype",
    "predicate",
)
NODE_KIND = ("kind", "type", "nodetype", "nodekind")
FEATURE = ("feature", "featureid", "word", "term", "token")
VALUE = ("value", "count", "weight")
ENDS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("sourceid", "targetid"),
    ("fromid", "toid"),
    ("fromnodeid", "tonodeid"),
    ("node1", "node2"),
    ("id1", "id2"),
    ("u", "v"),
)
TRIPLES = "head", "relation", "tail", "predicate", "interaction", "neighbors", "neighbours", "edge"
RARER_ENDS = (("start", "end"), ("head", "tail"), ("subject", "object"), ("startid", "endid"))
# Single letters are as likely to be ids as names.
HEADER_WORDS = frozenset(
    name
    for names in (ID, LABEL, WEIGHT, FEATURE, *ENDS, TRIPLES)
    for name in names
    if len(name) > 1
)


def is_key(name: str) -> bool:
    """Say whether a name such as ``user_id`` promises ids of some kind."""
    return name.endswith(("Id", "ID")) or re.search(r"(?i)(^|[-_ ])id$", name) is not None


def names_rows(name: str) -> bool:
    """Say whether a name promises ids or row numbers."""
    return is_key(name) or plain(name) in INDEX


def plain(name: object) -> str:
    """Drop case, spaces and punctuation, so that ``Node ID`` meets ``node_id``."""
    return re.sub(r"[\W_]+", "", str(name).casefold()) or str(name).strip()
