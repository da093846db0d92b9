"""What the paper's cuts on colour and magnitude do: its Figure 7, and equation 2's losses."""

import numpy as np
from matplotlib.figure import Figure

from gann_dist.report.map.panel import draw_counts, occupied, panel
from gann_dist.report.population import Arrays
from gann_dist.report.style import BLUE, INK, VERMILION, round_ticks
from gann_dist.report.subject import Facts


def colour_magnitude(settings: Facts, arrays: Arrays) -> Figure:
    cut, counts = settings["cuts"] == "paper", arrays["colour_magnitude"]
    figure, axes = panel("BP − RP (mag)", "Absolute G (mag)", shape=1.15, legend_rows=int(cut))
    edges = arrays["colour_edges"], arrays["magnitude_edges"]
    draw_counts(figure, axes, *edges, counts, "Stars in cell")
    colours, magnitudes = occupied(edges[0], counts, 0), occupied(edges[1], counts, 1)
    bounds = settings["colour_range"] if cut else []
    # A bound that was set far out of the way, to turn it off, must not stretch the axis.
    within = [*colours, *(bound for bound in bounds if edges[0][0] <= bound <= edges[0][-1])]
    across, up = (min(within) - 0.15, max(within) + 0.15), (magnitudes[0] - 0.8, magnitudes[1] + 0.8)
    if cut:
        colour = np.array(across)
        for bound in bounds:
            axes.plot([bound, bound], up, "--", color=INK, linewidth=0.9, label="Equation 1")
        for bound in settings["magnitude_range"]:
            axes.plot(colour, bound + 5 - 5 * colour, color=VERMILION, linewidth=1, label="Equation 2")
        axes.legend(
            handles=axes.lines[::2], loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0.2
        )
    axes.set(xticks=round_ticks(*across, 6), yticks=round_ticks(*up, 7), xlim=across, ylim=up[::-1])
    return figure


def losses(rows: list[Facts]) -> Figure:
    figure, axes = panel("Estimated [Fe/H] (dex)", "Giants removed (%)", shape=0.8, bar=False)
    axes.spines[["top", "right"]].set_visible(False)
    low, high, share = (np.array([row[name] for row in rows]) for name in ("fe_h_low", "fe_h_high", "share"))
    bars = axes.bar((low + high) / 2, 100 * share, 0.9 * (high - low), color=BLUE)
    # Long numbers are turned on end, or they would run into their neighbours.
    turned = max(row["giants"] for row in rows) >= 10_000 or high[-1] - low[0] > 4
    labels = [f"{row['removed']:,} of\n{row['giants']:,}" for row in rows]
    axes.bar_label(bars, labels, padding=2, size=6, rotation=90 * turned)
    axes.set(xticks=round_ticks(low[0], high[-1], 7), xlim=(low[0], high[-1]))
    axes.set_ylim(0, max((150 if turned else 118) * share.max(), 1))
    return figure
