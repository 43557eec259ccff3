"""The manual and the API reference as a site: `make docs`. Its pages are the repository's own Markdown files."""

import re
from pathlib import Path

from elconstraint import __version__

ROOT = Path(__file__).resolve().parents[2]
SECTIONS = {
    "Fit": ["problem", "tables", "choosing", "accuracy", "explaining", "certified-gap"],
    "Your own model": ["plugins", "cvxpy", "solvers"],
    "Evaluate": ["compare", "audit"],
    "Deploy": ["scikit-learn", "command-line", "saved-models"],
    "Background": ["method", "paper", "speed", "measurements"],
    "Reference": ["site/api", "site/api-pyomo", "site/api-cvxpy", "../CHANGELOG", "../elconstraint/datasets/CREDIT"],
}

project = html_title = "elconstraint"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "elconstraint/datasets/CREDIT.md"]
myst_heading_anchors = 4
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"  # the docstrings give the types
default_role = "literal"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_show_copyright = False


def adapt(app, name, source):
    """Give the README the site's contents, and unlink folders, which a site cannot show. Other files are downloads."""
    folder = (ROOT / name).parent
    source[0] = re.sub(
        r"\[([^\]]+)\]\(([^)#]+)\)", lambda link: link[1] if (folder / link[2]).is_dir() else link[0], source[0]
    )
    if name == root_doc:
        for caption, pages in SECTIONS.items():
            entries = "\n".join(f"docs/{page}" for page in pages)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def skip_routing(app, what, name, member, skip, options):
    """scikit-learn adds `set_fit_request` and the like to each estimator, and documents them itself."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("source-read", adapt)
