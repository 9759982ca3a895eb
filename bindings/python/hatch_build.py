"""Builds libjitcore.so with cargo, and puts it in the wheel."""

import json
import re
import shutil
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CargoHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("cargo") is None:
            raise RuntimeError("building jitcore needs Rust: install it from https://rustup.rs")
        command = [
            "cargo",
            "build",
            "--release",
            "-pjitcore-capi",
            "--message-format=json-render-diagnostics",
        ]
        messages = subprocess.run(command, cwd=self.root, check=True, stdout=subprocess.PIPE).stdout
        files = (file for line in messages.splitlines() for file in json.loads(line).get("filenames", ()))
        library = next(file for file in files if file.endswith("/libjitcore.so"))
        if version == "editable":
            return
        build_data["force_include"][library] = "jitcore/libjitcore.so"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
