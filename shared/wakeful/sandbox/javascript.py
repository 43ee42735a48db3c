"""QuickJS in WebAssembly. guest/node makes it look like Node, through the calls of `node_calls`."""

import asyncio
import json
from collections.abc import Callable
from pathlib import Path

import quickjs_rs
import wasmtime
from quickjs_rs import _engine, _wasmtime

from wakeful.sandbox.node_calls import HostCalls
from wakeful.sandbox.program import ENGINE_FILES, Program, abort, write_all
from wakeful.sandbox.wasm import new_engine

GUEST = Path(__file__).parent / "guest" / "node"
TOO_DEEP = (wasmtime.TrapCode.STACK_OVERFLOW, wasmtime.TrapCode.MEMORY_OUT_OF_BOUNDS)


def load(engines: Path) -> Callable[[Program], int]:
    # quickjs-rs would compile its engine in every process, and has no public way to be given one.
    engine = _wasmtime._SHARED_ENGINE = new_engine()
    module = wasmtime.Module.deserialize_file(engine, str(engines / ENGINE_FILES["javascript"]))
    linker = _engine._build_shared_linker(engine)
    _wasmtime._SHARED_ARTIFACTS["quickjs"] = _wasmtime.SharedWasmArtifact(module, linker, b"")
    sources = {file.stem: file.read_text(encoding="utf-8") for file in GUEST.glob("*.js")}

    def run(program: Program) -> int:
        try:
            asyncio.run(interpret(program, sources))
        except wasmtime.Trap as trap:
            if trap.trap_code not in TOO_DEEP:
                abort("memory")
            write_all(2, b"RangeError: Maximum call stack size exceeded\n")
        except quickjs_rs.QuickJSError:  # The guest reports errors itself, unless it has run out of memory.
            abort("memory")
        return 1

    return run


async def interpret(program: Program, sources: dict[str, str]) -> None:
    """Runs the guest's event loop until the guest ends the process."""
    runtime = quickjs_rs.Runtime(memory_limit=None)

    def ask(function: str, *arguments: str) -> str:
        return str(context.eval(f"__wakeful.{function}(...{json.dumps(arguments)})"))

    runtime.set_module_loader(
        normalize=lambda base, name: ask("resolve", base, name),
        load=lambda name: ask("source", name),
        transform_flags=0,
    )
    context = runtime.new_context(timeout=program.seconds + 60)
    # The limit is set on the store, because QuickJS's own limit does not count typed arrays.
    context._engine_ctx._inst.store.set_limits(memory_size=program.memory_bytes)
    context.register("__call", HostCalls(program).answer)
    # Built-in modules are compiled on first use. Compiling them here marks their stack frames as built in.
    wrapper = "globalThis.__builtin = function (module, require, host) {%s\n}, true"
    context.register("__compile", lambda name: name in sources and context.eval(wrapper % sources[name]))
    context.eval(sources["boot"])
    while True:
        await context.eval_async("__wakeful.turn()")
