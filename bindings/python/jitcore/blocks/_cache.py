"""The code cache."""

from __future__ import annotations

import ctypes
import json
import os
import struct
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from .. import _abi
from .._callbacks import callback, stub_callback
from .._convert import BYTES_HEADER, Bytes, encode, encode_path, unsigned
from .._errors import checked, thread
from .._handle import Handle
from .._layout import misfit, pack_all
from .._owner import checked_text, claim
from .._tools import Perf, tool_options
from ..stackmap import Format
from ._assumptions import AssumptionKind, Draft
from ._block import Block, BlockOwner, Invalidated, Objects, invalidated_at, visit_objects
from ._code import CODE, USUAL_CODE, Packer, Part, Reference, ResumePoint, Roots, Target
from ._keeper import Keeper
from ._state import State, id_of
from ._statistics import Counter, CounterKind, Totals, totals_of
from ._stub import Entered, Stub, StubCall, answer_call, new_stub

_NONE = (0, 0)
_NO_BYTECODE = range(0)


class CodeCache(Handle):
    """Blocks, stubs and counters, all within reach of each other. Each of those keeps the cache alive.

    `code_limit` is the most bytes that code may take. `on_invalidate` is told of the blocks that each
    invalidation hits. `compile` is called when a stub reaches its threshold, and may retarget it. Both may
    use the cache, as may any thread. `debugger` and `perf` are as for an `Engine`.
    """

    __slots__ = ()

    def __init__(
        self,
        *,
        code_limit: int | None = None,
        on_invalidate: Callable[[list[Invalidated]], object] | None = None,
        compile: Callable[[StubCall], object] | None = None,
        debugger: bool | None = None,
        perf: Perf = Perf.NONE,
    ) -> None:
        if code_limit == 0:
            raise ValueError("code_limit is 0, not a positive number")

        def invalidated(address: int, count: int) -> None:
            if (state := weak_state()) and (on_invalidate or state.keeper.blocks):
                blocks = invalidated_at(claim(state), address, count)
                for it in blocks if state.keeper.blocks else ():
                    state.keeper.bury(it.block.id)
                if on_invalidate:
                    on_invalidate(blocks)

        def called(address: int) -> None:
            if (state := weak_state()) and compile:
                answer_call(claim(state), address, compile)

        options = _abi.JitcoreCacheOptions(
            ctypes.sizeof(_abi.JitcoreCacheOptions),
            unsigned(code_limit or 0, "code_limit"),
            callback(_abi.JitcoreInvalidationCallback, invalidated),
        )
        options.debugger, options.perf = tool_options(debugger, perf)
        if compile is not None:
            options.compile = stub_callback(called)
        state = State(_abi.jitcore_cache_dispose, options)
        state.keeper, weak_state = Keeper(), weakref.ref(state)
        self._owner = claim(state.acquire(_abi.jitcore_cache_new, ctypes.byref(options)))

    _state = cast("Callable[[CodeCache], State]", Handle._live)

    def publish(
        self,
        inline: Bytes | Part,
        outlined: Bytes | Part = b"",
        *,
        draft: Draft | None = None,
        exit: Target | None = None,
        references: Iterable[Reference] = (),
        resume_points: Iterable[ResumePoint] = (),
        objects: Iterable[int] = (),
        keep: Iterable[object] = (),
        owner: BlockOwner | None = None,
        bytecode: range = _NO_BYTECODE,
        version: int = 0,
        name: str | None = None,
        stack_map_format: Format = Format.WASMTIME,
        source_file: str | os.PathLike[str] | None = None,
        lines: Mapping[int, int] | None = None,
        patchable: Mapping[int, int] | None = None,
        safepoints: Mapping[int, Roots] | None = None,
        data: Bytes | Part = b"",
        keeps_frame_pointer: bool = False,
    ) -> Block:
        """Places a block and makes it runnable. A failure changes nothing, and leaves the draft open.

        `exit` is where the entry leads once the block is invalid; without one it can assume nothing.
        `objects` are the positions of 8-byte references for `visit_objects`. The Python objects in `keep`,
        such as those whose `id` is in the code, and ctypes targets live until the block is reclaimed.
        `lines` maps positions to lines of `source_file`, for debuggers and profilers.
        `patchable` maps the positions of fields to their widths, and `safepoints` return addresses to roots.
        `data` is the first contents of writable data beside the block.
        """
        state, drafted = self._state(), None if draft is None else draft._live()
        if drafted and drafted.keeps.keeper is not state.keeper:
            raise ValueError("the draft belongs to another cache")
        packer, owner_id = Packer(state), 0 if owner is None else id_of(owner, BlockOwner, state)
        try:
            kind, value, library, symbol = (0, 0, 0, 0) if exit is None else packer.target(exit)
            table, count = packer.references(references) if references else _NONE
            if (
                type(inline) is bytes
                and outlined == b""
                and objects == ()
                and bytecode is _NO_BYTECODE
                and not (resume_points or owner_id or version or name or lines)
                and not (patchable or safepoints or data or keeps_frame_pointer)
            ):
                start, size = id(inline) + BYTES_HEADER, len(inline)
                code = USUAL_CODE.pack(CODE.size, start, size, kind, value, library, symbol, table, count)
            else:
                positions = b"" if objects == () else pack_all("I", objects, "objects")
                code = CODE.pack(
                    CODE.size,
                    *packer.part(inline),
                    *packer.part(outlined),
                    *(kind, value, library, symbol, table, count),
                    *(packer.resume_points(resume_points) if resume_points else _NONE),
                    *((packer.data(positions), len(positions) // 4) if positions else _NONE),
                    owner_id,
                    bytecode.start,
                    bytecode.stop,
                    version,
                    packer.text(name),
                    stack_map_format,
                    0 if source_file is None else packer.data(encode_path(source_file)),
                    *(packer.lines(lines) if lines else _NONE),
                    *(packer.patchable(patchable) if patchable else _NONE),
                    *(packer.safepoints(safepoints) if safepoints else _NONE),
                    *packer.part(data)[:2],
                    *[part.alignment if isinstance(part, Part) else 0 for part in (inline, outlined, data)],
                    _abi.JITCORE_CODE_KEEPS_FRAME_POINTER if keeps_frame_pointer else 0,
                )
        except struct.error as error:
            raise misfit("the block", error) from None
        packer.kept.extend(keep)
        draft_id, entry = drafted.pointer if drafted else 0, _abi.JitcoreEntry()
        try:
            if not _abi.jitcore_block_publish(state.pointer, draft_id, code, entry, None):
                checked(_abi.jitcore_block_publish, state.pointer, draft_id, code, entry)
            return _adopt(state, entry, draft, owner_id, packer.kept)
        except BaseException:
            # Other threads can already find a block that has an owner. Nobody could ever reach any other.
            if entry.id:
                block = _adopt(state, entry, draft, owner_id, packer.kept)
                if not owner_id:
                    block.free()
            raise

    def draft(self) -> Draft:
        """Starts a block that will make assumptions."""
        return Draft(self._state())

    def assumption_kind(self, name: str, *, keys_are_objects: bool = False) -> AssumptionKind:
        """The kind with this name, which the first call defines."""
        state = self._state()
        return AssumptionKind(
            state, checked(_abi.jitcore_assumption_kind, state.pointer, encode(name), keys_are_objects)
        )

    def owner(self, value: int = 0, *, is_object: bool = False) -> BlockOwner:
        """A new owner of blocks and stubs. `value` is the host's own."""
        state, made = self._state(), types.SimpleNamespace(pointer=0)
        try:
            checked(_abi.jitcore_owner_new, state.pointer, unsigned(value, "value"), is_object, into=made)
            return BlockOwner(state, made.pointer)
        except BaseException:
            if made.pointer:
                BlockOwner(state, made.pointer).free()
            raise

    def stub(
        self,
        fallback: Target,
        *,
        threshold: int = 2,
        value: int = 0,
        owner: BlockOwner | None = None,
        entered: Entered = Entered.UNKNOWN,
        roots: Roots | None = None,
    ) -> Stub:
        """A new stub, whose call number `threshold` runs `compile` first. `value` is the host's own.

        `entered` and `roots` describe the code that leads to it, for a walk during `compile`.
        """
        state = self._state()
        owner_id = id_of(owner, BlockOwner, state)
        return new_stub(state, fallback, threshold, value, owner_id, entered, roots or Roots())

    def block_at(self, address: int) -> Block | None:
        """The block, valid or not, that holds this address."""
        state, info = self._state(), _abi.JitcoreBlockInfo()
        found = _abi.jitcore_block_at(state.pointer, unsigned(address, "address"), info)
        return Block(state, info.id, info.entry) if found else None

    def invalidate_all(self) -> int:
        """Invalidates every draft, and every block that has an exit. Gives the number of blocks."""
        return self._state().invalidate(_abi.jitcore_invalidate_all)

    def epoch(self) -> int:
        """Marks the present moment, for a later `reclaim`."""
        state = self._state()
        return int(_abi.jitcore_cache_epoch(state.pointer))

    def reclaim(self, in_use: Iterable[int] = (), *, epoch: int | None = None) -> int:
        """Frees the code that died before `epoch`, or by now, and gives the bytes freed.

        `in_use` must have every address in the cache's code that a thread is at or will return to.
        """
        state, freed, addresses = self._state(), ctypes.c_uint64(), pack_all("Q", in_use, "in_use")
        moment = unsigned(epoch or 0, "epoch")
        retired = [] if addresses or moment else state.keeper.retired()
        checked(_abi.jitcore_cache_reclaim, state.pointer, moment, addresses, len(addresses) // 8, freed)
        state.keeper.forget(retired)
        state.keeper.release(state.has_block)
        return freed.value

    def visit_objects(self, visit: Callable[[memoryview], object], which: Objects = Objects.ALL) -> None:
        """Calls `visit` once with the references, unless there are none. It may replace those that moved."""
        visit_objects(self._state(), 0, visit, which)

    def counter(self, name: str, kind: CounterKind = CounterKind.PLAIN) -> Counter:
        """The counter with this name and kind, which starts at 0 and lasts as long as the cache."""
        state = self._state()
        return Counter(state, checked(_abi.jitcore_counter, state.pointer, CounterKind(kind), encode(name)))

    @property
    def totals(self) -> Totals:
        return totals_of(self._state())

    def statistics(self, top_exits: int = 10) -> dict[str, Any]:
        """The totals, and the lists `invalidations`, `exit_reasons` and `counters`."""
        return dict(json.loads(self._report(_abi.JITCORE_REPORT_JSON, top_exits)))

    def report(self, top_exits: int = 10) -> str:
        """The statistics as a table for people."""
        return self._report(_abi.JITCORE_REPORT_TABLE, top_exits)

    def _report(self, format: int, top_exits: int) -> str:
        state = self._state()
        return checked_text(
            _abi.jitcore_cache_report, state.pointer, format, unsigned(top_exits, "top_exits")
        )

    def reset_statistics(self) -> None:
        """Sets the counters, and the counts of events, to 0."""
        state = self._state()
        _abi.jitcore_cache_reset_statistics(state.pointer)


def _adopt(state: State, entry: Any, draft: Draft | None, owner: int, kept: list[object]) -> Block:
    """Records that a block has been published. Doing so again changes nothing."""
    if kept:
        state.keeper.add_block(entry.id, owner, kept)
    if draft is not None and (drafted := draft._owner):
        drafted.disown()
        draft._owner = None
    return Block(state, entry.id, entry.address)


def raise_pending() -> None:
    """Raises what a `compile` callback raised on this thread, after a call through a bare address."""
    if thread.raised:
        raise thread.raised.pop()
