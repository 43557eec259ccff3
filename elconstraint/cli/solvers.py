"""`elconstraint solvers`"""

from argparse import Namespace

from ..solvers import available_solvers
from .console import Exit, print_json


def run(args: Namespace) -> Exit:
    found = available_solvers()
    if args.json:
        print_json(
            {
                name: {"available": name in found, "description": solver.description}
                for name, solver in (found | found.missing).items()
            }
        )
    else:
        print(found)
    return Exit.OK
