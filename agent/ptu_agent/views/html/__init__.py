"""The report, the live page and a plan as HTML. Each page holds its own styles, script and charts."""
