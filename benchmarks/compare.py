"""Time fastwls beside NumPy and whichever peers are installed, check that they agree, and print tables."""

import argparse
import warnings

import fastwls
from suites import SUITES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", default=["solve"], help=f"'all', or some of: {', '.join(SUITES)}"
    )
    parser.add_argument("--plot", metavar="PNG", help="draw the solve suite's ratios, and the correct digits")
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
            from picture import draw

            draw(ratios, arguments.plot)


if __name__ == "__main__":
    main()
