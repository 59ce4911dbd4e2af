"""Where a prediction runs, so that a large or slow one never holds up the rest.

Quick ones run on the event loop, since handing them on would cost more than they do. Middling ones go to a thread,
whose kernels release the GIL. Large ones would hold it to parse and to write, so they go to a helper process.
"""

from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from anyio import CancelScope, to_thread

from app.errors import Forbidden, Malformed, NotFound, TooLarge
from app.limits import MB, Limits
from app.schemas.predictions import ScoringOptions
from app.services.access import Caller
from app.services.answers import Answer
from app.services.backlog import LEAST_WEIGHT
from app.services.context import Context
from app.services.loaded import Loaded, Served
from app.services.operating.observing import Headers, Seen, assign, observe
from app.services.predictions import answer_from, predict, read_values, require_within
from app.services.protocols.exchange import Address, Exchange, Reply
from app.services.raw_rows import Rows
from app.services.snapshot import VersionRef

LOOP_BYTES = 8192
LOOP_SECONDS = 0.002
THREAD_BYTES = MB // 2
THREAD_CELLS = 100_000
THREAD_SECONDS = 1.0
THREAD_UNPACKED_MB = 1
GUESS_BYTES = 1024


@dataclass(slots=True)
class Done:
    reply: Reply
    ref: VersionRef
    rows: int
    seen: Seen | None


async def choose(context: Context, caller: Caller, address: Address) -> VersionRef:
    caller.require_model(address[0])
    return await context.snapshot.find(*address)


async def load(context: Context, caller: Caller, address: Address) -> Served:
    return await context.loaded.fetch(await choose(context, caller, address))


async def _route(
    context: Context, caller: Caller, exchange: Exchange, address: Address, headers: Headers
) -> VersionRef:
    ref = await choose(context, caller, address)
    if exchange.is_traffic:
        ref, exchange.watch = assign(context.snapshot.plan(ref.model), ref, address[1], headers)
    return ref


async def answer(context: Context, caller: Caller, exchange: Exchange, body: bytes, headers: Headers) -> Done:
    """For a body of at most THREAD_BYTES."""
    ref = await _route(context, caller, exchange, exchange.address(body), headers)
    served, limits = context.loaded.peek(ref), context.limits
    if served and len(body) <= LOOP_BYTES and not (exchange.is_slow or exchange.needs_helper):
        rows, options = exchange.read(body, served.bundle.signature, limits)
        if rows.count * served.row_seconds <= LOOP_SECONDS:
            require_within(limits, served.bundle, rows.count)
            values = read_values(served, rows, options)
            outputs = await context.gatherer.score(served, values)
            return _written(served, exchange, rows, options, answer_from(served, rows, options, values, outputs))
    if not exchange.needs_helper:
        with context.backlog.waiting.taken(max(len(body), LEAST_WEIGHT)):
            served = served or await context.loaded.fetch(ref)
            if done := await context.backlog.in_thread(partial(_in_thread, served, exchange, limits, body)):
                return done
    with context.backlog.large.taken():
        try:
            return await context.helpers.run(_in_helper, context.loaded, ref, exchange, limits, body)
        except RecursionError as error:  # The exchange holds the parsed body, and is pickled.
            message = f"The JSON is nested too deeply. {limits.describe('max_json_depth')}"
            raise Malformed("json_too_deep", message) from error


async def answer_large(
    context: Context, caller: Caller, exchange: Exchange, chunks: AsyncIterator[bytes], headers: Headers
) -> Done:
    """The body waits on disk."""
    scratch = ExitStack()
    try:
        with context.backlog.large.taken():
            path = scratch.enter_context(context.scratch()) / "body"
            likely = exchange.likely_address(*await _spool(chunks, path))
            work = partial(_from_disk, context.loaded, exchange, context.limits, path)
            ref = None
            with suppress(NotFound, Forbidden):  # Only the parsed body can say whether a refusal is due.
                ref = await _route(context, caller, exchange, likely, headers) if likely else None
            result = await context.helpers.run(work, likely, ref)
            while not isinstance(result, Done):
                result = await context.helpers.run(
                    work, result, await _route(context, caller, exchange, result, headers)
                )
            return result
    finally:
        with CancelScope(shield=True):
            await to_thread.run_sync(scratch.close)


async def _spool(chunks: AsyncIterator[bytes], path: Path) -> tuple[bytes, bytes]:
    """Returns the body's two ends."""
    head = tail = b""
    with path.open("wb") as file:
        async for chunk in chunks:
            file.write(chunk)
            head, tail = head + chunk[: GUESS_BYTES - len(head)], (tail + chunk[-GUESS_BYTES:])[-GUESS_BYTES:]
    return head, tail


def _finish(served: Served, exchange: Exchange, limits: Limits, rows: Rows, options: ScoringOptions) -> Done:
    require_within(limits, served.bundle, rows.count)
    return _written(served, exchange, rows, options, predict(served, rows, options))


def _written(served: Served, exchange: Exchange, rows: Rows, options: ScoringOptions, answer: Answer) -> Done:
    reply = exchange.write(rows, answer)
    seen = observe(exchange.watch, served, rows, options, answer) if exchange.watch else None
    return Done(reply, served.ref, rows.count, seen)


def _in_thread(served: Served, exchange: Exchange, limits: Limits, body: bytes) -> Done | None:
    """None if the body holds more work than its size suggested."""
    bundle = served.bundle
    modest = limits.model_copy(update={"max_unpacked_mb": THREAD_UNPACKED_MB, "max_rows": THREAD_CELLS})
    try:
        rows, options = exchange.read(body, bundle.signature, modest)
    except TooLarge:
        return None
    cells = rows.count * (len(bundle.signature.inputs) + bundle.task.width)
    if cells > THREAD_CELLS or rows.count * served.row_seconds > THREAD_SECONDS:
        return None
    return _finish(served, exchange, limits, rows, options)


def _in_helper(loaded: Loaded, ref: VersionRef, exchange: Exchange, limits: Limits, body: bytes) -> Done:
    served = loaded.get(ref)
    return _finish(served, exchange, limits, *exchange.read(body, served.bundle.signature, limits))


def _from_disk(
    loaded: Loaded, exchange: Exchange, limits: Limits, path: Path, expected: Address | None, ref: VersionRef | None
) -> Done | Address:
    """Gives the address back if `ref` was not chosen for it, since only the API process knows keys and aliases."""
    body = path.read_bytes()
    address = exchange.address(body)
    if ref is None or expected is None or _spelled(address) != _spelled(expected):
        return address
    return _in_helper(loaded, ref, exchange, limits, body)


def _spelled(address: Address) -> Address:
    model, version = address
    return model, None if version is None else str(version)
