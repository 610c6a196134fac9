"""Measures Recascade beside its peers and prints a Markdown table. Needs Linux, wrk, h2load and redis-server."""

import argparse
import json
import os
import platform
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks.bench import Bench, say
from benchmarks.results import Result, markdown
from benchmarks.rows import ROWS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:20}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="all unless given")
    add("--data", type=Path, required=True, help="holds replay/beauty, holdout/gowalla and ratings/*")
    add(
        "--work",
        type=Path,
        default=Path(tempfile.gettempdir(), "recascade-benchmarks"),
        help="kept between runs; delete its stores/ after changing import or training (%(default)s)",
    )
    add("--seconds", type=float, default=4, help="measured on each side (%(default)s)")
    add("--scale", type=float, default=1, help="the size of large, as a share of 20 million events (%(default)s)")
    add("--gorse", metavar="ADDRESS", help="HOST:PORT of a running Gorse with no key, which will be loaded with small")
    add("--json", type=Path, help="where to write the figures (results.json in the work folder)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; the rows are {', '.join(ROWS)}")
    if "gorse" in arguments.rows and not arguments.gorse:
        parser.error("the row gorse needs --gorse ADDRESS")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    return arguments


def main() -> int:
    arguments = parse()
    bench = Bench(
        arguments.data.resolve(), arguments.work.resolve(), arguments.seconds, arguments.scale, arguments.gorse
    )
    bench.work.mkdir(parents=True, exist_ok=True)
    output = arguments.json or bench.work / "results.json"
    machine = {"platform": platform.platform(), "python": platform.python_version(), "cores": os.cpu_count()}
    results: list[Result] = []
    failed: dict[str, str] = {}
    for name in arguments.rows or [name for name in ROWS if name != "gorse" or bench.gorse]:
        say(f"== {name}")
        try:
            for result in ROWS[name](bench):
                say(" | ".join(result.cells()))
                results.append(result)
        except Exception as error:  # One broken row must not cost the others' minutes.
            traceback.print_exc()
            failed[name] = str(error)
        figures = {"results": [result.to_dict() for result in results], "failed": failed}
        output.write_text(json.dumps(machine | {"seconds": bench.seconds, "scale": bench.scale} | figures, indent=1))
    print(markdown(results), *(f"- **{name} failed:** {reason}" for name, reason in failed.items()), sep="\n")
    say(f"The figures are in {output}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
