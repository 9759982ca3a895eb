"""Has Wasmtime compile functions that keep 1, 3 and 40 references across a call."""

from pathlib import Path

import wasmtime

text = '(module (import "host" "collect" (func $collect))'
for count in (1, 3, 40):
    text += f'(func (export "keep{count}") (param {"externref " * count}) (result i32) '
    text += "call $collect i32.const 0 "
    text += "".join(f"(ref.is_null (local.get {index})) i32.add " for index in range(count)) + ")"

config = wasmtime.Config()
config.target = "x86_64-unknown-linux-gnu"
Path("module.cwasm").write_bytes(wasmtime.Module(wasmtime.Engine(config), text + ")").serialize())
