"""Writes a project from the user's own files, for `tieout init --from`.

Guessing belongs here, and no close imports it. Each conclusion is written into the project file.
Whatever would change a figure is asked, or else is marked there as left to fill in.

`new_project.set_up` lists the steps.
"""
