"""The manual as a site. It needs no network."""

import sys
from pathlib import Path

DOCS = Path(__file__).parent
# The reference describes the code in this checkout, whichever release is installed.
sys.path[:0] = [str(DOCS / "_sphinx"), str(DOCS.parent)]

from mixspec import __version__  # noqa: E402

project = "mixspec"
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "navigation", "reference"]

myst_heading_anchors = 4
smartquotes = False  # it would turn the two hyphens of a flag into a dash
default_role = "literal"  # docstrings put names in single backticks
highlight_language = "none"

autodoc_typehints = "none"  # the docstrings give the types in words
autodoc_member_order = "bysource"
autodoc_default_options = {"exclude-members": "part_type"}  # it serves loading alone
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]  # a line may name several
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"mixspec {release}"
html_static_path = ["_sphinx/static"]
html_css_files = ["wide.css"]
html_show_copyright = False
html_copy_source = False
