"""Build the manual with `sphinx-build -W docs site`."""

project = "fastopt"
copyright = "the fastopt developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = "fastopt"
myst_heading_anchors = 3
autodoc_default_options = {
    "members": True,
    # scikit-learn generates these, with references into its own manual.
    "exclude-members": "set_fit_request, set_predict_request, set_score_request",
}
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False
default_role = "py:obj"  # so that a name in backticks links to its entry
