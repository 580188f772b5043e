"""The measurements behind docs/results.md.

A benchmark is a module that prints Markdown tables. Its docstring is its section of that page: a
heading, the method, a line `[table]` for each table, and a paragraph that begins `Independence:`.
"""
