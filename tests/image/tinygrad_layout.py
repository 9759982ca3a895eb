"""Usage: tinygrad_layout.py FILE:ALIGNMENT... Prints as JSON what tinygrad's `elf_loader` makes of each."""

import ctypes
import json
import sys
from pathlib import Path
from types import SimpleNamespace

from tinygrad.runtime.support.elf import elf_loader

HEADER_FIELDS = ["type", "flags", "addr", "offset", "size", "link", "info", "addralign", "entsize"]
LIBRARY = SimpleNamespace(outside=ctypes.c_void_p(0x7000))

for argument in sys.argv[1:]:
    path, alignment = argument.rsplit(":", 1)
    image, sections, relocations = elf_loader(Path(path).read_bytes(), int(alignment), [LIBRARY])
    headers = [[it.name, [getattr(it.header, f"sh_{field}") for field in HEADER_FIELDS]] for it in sections]
    print(json.dumps({"image": list(image), "sections": headers, "relocations": relocations}))
