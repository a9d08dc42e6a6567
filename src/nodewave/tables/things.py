"""What the name of a column or a file says about the kind of thing that it lists."""

import re

_FILLERS = "id ids key no nr num number idx index name node vertex table list data csv new"
# An end so named is of the same kind as the other end.
_ROLES = """source target src dst dest destination origin from to start end head tail left right
    first second other a b u v i j x y in out ego alter friend follower followee followed following
    sender receiver recipient payer payee caller callee citing cited reference parent child manager
    boss winner loser neighbor neighbour partner contact coauthor referrer referred trustor trustee
    rater ratee mentor mentee prev previous next related similar linked opponent"""
FILLERS, ROLES = frozenset(_FILLERS.split()), frozenset(_ROLES.split())
# Things of one family may share their ids, as authors and users do. Those of two never do.
FAMILIES = (
    """user person people customer client author actor director artist member employee student
    patient doctor player reviewer reader buyer seller owner account investor inventor developer""",
    """item product movie film book song track album paper article document doc page post video
    game app recipe patent tweet review asin repo repository project course""",
    """company firm business merchant shop store vendor supplier institution organization
    organisation bank hospital school team club group community board venue journal conference""",
    "tag topic subject keyword term word genre category field skill hashtag",
    "gene protein",
    "drug compound chemical ingredient",
    "disease diagnosis symptom",
    "place city country location address region",
    "device card phone ip email",
    "order transaction payment claim event session invoice",
)
THINGS = {word: family for family, words in enumerate(FAMILIES) for word in words.split()}


def words_of(name: str) -> list[str]:
    """Split a name such as ``citingPaperIDs`` into singular words, without the fillers."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = (_singular(word) for word in re.findall(r"[^\W\d_]+", spaced))
    bare = (w[:-2] if w.endswith("id") and w[:-2] in THINGS.keys() | ROLES else w for w in words)
    return [word for word in bare if word not in FILLERS]


def thing_of(name: str) -> str:
    """Return what a name stands for, or "" if it names only a role."""
    words = [word for word in words_of(name) if word not in ROLES]
    return next((word for word in words[::-1] if word in THINGS), "_".join(words))


def are_unlike(one: str, other: str) -> bool:
    return one in THINGS and other in THINGS and THINGS[one] != THINGS[other]


def _singular(word: str) -> str:
    forms = word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y"
    plain = word if word.endswith(("ss", "us", "is")) or len(word) < 4 else forms[1]
    known = (form for form in forms if form in THINGS or form in ROLES or form in FILLERS)
    return next(known, "vertex" if word == "vertices" else plain)
