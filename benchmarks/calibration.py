"""Do the intervals of numbers and the thresholds of rare classes hold, with half labelled?"""

import numpy as np
from common import heading, row
from suite_accuracy import load

import nodewave as nw


def fits(name):
    data = load(name)
    for seed, known, rest in data.draws("many"):
        yield data, data.fit(known, seed), data.table.iloc[known], data.table.iloc[rest]


if __name__ == "__main__":
    heading("90% intervals, three draws", "Hold", "In the worst fifth of the predictions")
    for name in "county_election", "twitch_ru_views", "king_county":
        found = []
        for _, model, _, rest in (draws := list(fits(name))):
            value, low, high = model.predict_table(rest["id"])["value", "low", "high"].to_numpy().T
            holds = rest["label"].between(low, high).to_numpy()[value.argsort()]
            found.append([holds.mean(), min(map(np.mean, np.array_split(holds, 5)))])
        row(name, *(f"{100 * share:.1f}" for share in np.mean(found, axis=0)))
    known = draws[-1][2]
    raw = nw.NodeRegressor(model.graph, random_state=2).fit(known["id"], np.exp(known["label"]))
    errors = (
        abs(own - np.exp(rest["label"])).mean() for own in (raw.predict(rest["id"]), np.exp(value))
    )
    print("\nKing County's mean error from prices, and from their logarithms:", *map(round, errors))

    heading("Tolokers", "Precision at the threshold for 60%")
    for draw, (data, model, _, rest) in enumerate(fits("tolokers")):
        rare = data.truth.sum().idxmin()
        ranked = model.rank(rare).to_pandas().merge(rest, on="id")
        chosen = ranked[ranked["probability"] >= model.threshold(rare, precision=0.6)]
        row(f"Draw {draw}", f"{100 * (chosen['label'] == rare).mean():.1f}")
