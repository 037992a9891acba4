"""From vendor headers to signature files, and from those to C and Python. See docs/codegen.md."""
