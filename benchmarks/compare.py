"""Time fastwls beside NumPy and whichever peers are installed, check that they agree, and print tables."""

import argparse
import warnings

import fastwls
from suites import SUITES


def draw(ratios, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    for (heading, by_case), marker in zip(ratios.items(), "osD", strict=False):
        axes.plot(list(by_case.values()), list(by_case), marker, label=heading)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(
        xscale="log", xlabel="times faster than the peer", ylabel="rows x columns", title="fastwls.solve"
    )
    axes.set_xticks([1, 2, 5, 10, 20, 50], labels=["1", "2", "5", "10", "20", "50"])
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", default=["solve"], help=f"'all', or some of: {', '.join(SUITES)}"
    )
    parser.add_argument("--plot", metavar="PNG", help="draw the solve suite's ratios")
    arguments = parser.parse_args()
    names = list(SUITES) if arguments.suites == ["all"] else arguments.suites
    if unknown := set(names) - set(SUITES):
        parser.error(f"no such suite, or its peers are not installed: {', '.join(unknown)}")
    warnings.simplefilter("ignore", fastwls.RankWarning)
    fastwls.show_config()
    for name in names:
        print(f"\n{name}\n")
        ratios = SUITES[name]()
        if arguments.plot and name == "solve":
            draw(ratios, arguments.plot)


if __name__ == "__main__":
    main()
