"""Unpacks conda-forge packages for any platform, with their dependencies, into a folder.

usage: unpack_conda.py FOLDER PLATFORM SPEC...

Nothing in them is run or patched. Each package's licences go in FOLDER/licenses/NAME.
"""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

# What the packages may assume of their system.
SYSTEM = {"__glibc": "2.28", "__linux": "4.18", "__osx": "11", "__unix": "0", "__win": "10"}


async def unpack(folder: str, platform: str, *specs: str) -> None:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in SYSTEM.items()
    ]
    records = await rattler.solve(
        ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=system
    )
    client = rattler.Client()
    for record in records:
        with tempfile.TemporaryDirectory() as scratch:
            package = Path(scratch)
            await download_and_extract(client, record.url, package, record.sha256)
            if (licences := package / "info/licenses").exists():
                shutil.copytree(licences, Path(folder, "licenses", record.name.normalized))
            shutil.rmtree(package / "info")
            shutil.copytree(package, folder, symlinks=True, dirs_exist_ok=True)


asyncio.run(unpack(*sys.argv[1:]))
