"""The commands and their options. It imports nothing heavy, so that `--help` is immediate."""

from argparse import ArgumentParser


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="elconstraint")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo").add_argument("--json", action="store_true")
    commands.add_parser("solvers").add_argument("--json", action="store_true")
    return parser
