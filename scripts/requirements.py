"""Prints what the package and its tests require, one on a line, without building the package."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("The tests need Python 3.11 or newer, as in Debian 12 and Ubuntu 24.04.")
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = project["optional-dependencies"]
wanted = project["dependencies"] + extras["dask"] + extras["screen"] + extras["test"]
print("\n".join(each for each in wanted if not each.startswith("pixhound")))
