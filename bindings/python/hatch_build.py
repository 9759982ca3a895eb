"""Puts libjitcore.so in the wheel: the one that JITCORE_WHEEL_LIBRARY names, or one that cargo builds."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# By the `e_machine` of an ELF header.
CPUS = {62: "x86_64", 183: "aarch64"}


class CargoHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if library := os.environ.get("JITCORE_WHEEL_LIBRARY"):
            platform = self.manylinux_tag(library)
        else:
            # This tag promises nothing about other machines.
            library, platform = self.build_library(), re.sub(r"[-.]", "_", sysconfig.get_platform())
        if version == "editable":
            return
        build_data["force_include"][library] = "jitcore/libjitcore.so"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"

    def build_library(self) -> str:
        if shutil.which("cargo") is None:
            raise RuntimeError("building jitcore needs Rust: install it from https://rustup.rs")
        messages = self.output_of(
            "cargo", "build", "--release", "-pjitcore-capi", "--message-format=json-render-diagnostics"
        )
        files = (file for line in messages.splitlines() for file in json.loads(line).get("filenames", ()))
        return str(next(file for file in files if file.endswith("/libjitcore.so")))

    def manylinux_tag(self, library: str) -> str:
        with open(library, "rb") as file:
            cpu = CPUS[int.from_bytes(file.read(20)[18:], "little")]
        glibc = self.output_of("packaging/glibc-needed", library).decode().strip()
        return f"manylinux_{glibc.replace('.', '_')}_{cpu}"

    def output_of(self, *command: str) -> bytes:
        return subprocess.run(command, cwd=self.root, check=True, stdout=subprocess.PIPE).stdout
