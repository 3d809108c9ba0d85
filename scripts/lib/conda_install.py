"""Creates an environment from conda-forge on a machine that has no conda client: conda_install.py PREFIX PACKAGE..."""

import asyncio
import sys

import rattler


async def create_environment(prefix: str, packages: list[str]) -> None:
    virtual_packages = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=virtual_packages)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create_environment(sys.argv[1], sys.argv[2:]))
