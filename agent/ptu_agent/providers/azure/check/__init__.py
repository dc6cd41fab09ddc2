"""The `ptu-agent check` command for Azure.

`survey` and `sampling` read from Azure, `review` turns their observations into findings, and `bundle` writes those to a
file for bug reports.
"""
