"""The README's picture: speed and correct digits, beside the peers."""

import matplotlib.pyplot as plt
from accuracy import worst_digits

# Each peer has one colour and marker in both panels.
STYLES = {
    "fastwls": ("*", "black", 11),
    "NumPy's lstsq": ("o", "tab:blue", 10),
    "fastest stable peer": ("s", "tab:orange", 6),
    "fastest normal equations": ("D", "tab:green", 5),
}
DIGITS_OF = {"fastwls": "fastwls", "NumPy's lstsq": "NumPy", "fastest normal equations": "normal equations"}


def _dots(axes, name, values):
    marker, colour, size = STYLES[name]
    return axes.plot(list(values.values()), list(values), marker, color=colour, label=name, ms=size)[0]


def draw(ratios, path):
    figure, (speed, digits) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
    handles = [_dots(speed, name, by_case) for name, by_case in ratios.items()]
    speed.axvline(1, color="black", linewidth=1)
    speed.set(xscale="log", xlabel="times faster than the peer", title="Speed of solve, by rows x columns")
    speed.set_xticks([1, 2, 5, 10, 20, 50], labels=["1", "2", "5", "10", "20", "50"])

    table = worst_digits()
    ours, *_ = [
        _dots(digits, name, {kind: table[kind][key] for kind in table}) for name, key in DIGITS_OF.items()
    ]
    digits.set(
        xlabel="correct digits, worst of ten", title="Accuracy on hard problems", xticks=range(0, 17, 4)
    )
    for axes in (speed, digits):
        axes.invert_yaxis()
        axes.grid(alpha=0.3)
    figure.legend(handles=[ours, *handles], loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)
