"""The engine for an endpoint. All its callers share one event loop, in a thread of its own."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from shopcorpus.llm import completion
from shopcorpus.llm.budget import Budget, Cost, Prices
from shopcorpus.llm.cache import ReplyCache
from shopcorpus.llm.completion import Completion, samples
from shopcorpus.llm.metered import Job, MeteredEngine
from shopcorpus.llm.remote.connection import Connection, ExchangeError, SilenceError
from shopcorpus.llm.remote.discovery import Served, discover
from shopcorpus.llm.remote.throttle import Throttle
from shopcorpus.llm.remote.wire import Concession, Wire, asked_for, most_prompt_tokens
from shopcorpus.llm.request import DeadEndpointError, Request, RequestError, StoppedError
from shopcorpus.llm.special_tokens import special_tokens
from shopcorpus.schemas.config.models import ModelConfig
from shopcorpus.schemas.conversation import Message

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 20
_LONGEST_RETRY_AFTER = 120
_PROBE = Request((Message("user", "Say OK."),), max_tokens=16)
_PROBE_SECONDS = 60


@contextmanager
def open_endpoint(
    url: str,
    config: ModelConfig,
    key: str = "",
    *,
    cache: ReplyCache | None = None,
    budget: Budget | None = None,
    prices: Prices | None = None,
) -> Iterator["RemoteEngine"]:
    async def connect() -> Connection:
        return Connection(url, key, config.timeout)

    with _event_loop() as loop:
        connection = _call(loop, connect())
        try:
            served = _call(loop, _discover(connection, config))
            yield RemoteEngine(loop, connection, served, config, cache, budget, prices)
        finally:
            _call(loop, _close(connection))


class RemoteEngine(MeteredEngine):
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        connection: Connection,
        served: Served,
        config: ModelConfig,
        cache: ReplyCache | None,
        budget: Budget | None,
        prices: Prices | None,
    ) -> None:
        identity = served.identity + (f"+{config.revision}" if config.revision else "")
        # A launch's arguments can change the template, the precision or the parsers.
        scope = served.api, served.address, config.body, config.launch and config.launch.arguments
        specials = special_tokens(served.source)
        super().__init__(identity, served.folder, scope, specials, cache, budget, prices)
        self._loop, self._connection, self._config = loop, connection, config
        self._wire = Wire(served.name, served.api, config.body)
        self._throttle = Throttle(config.concurrency)
        self._concessions: frozenset[Concession] = frozenset()
        self._last_success = 0.0
        self._probe: asyncio.Task[str] | None = None
        self._warned_of_tools = False

    def _run(self, jobs: list[Job], show: Callable[[str], None]) -> None:
        _call(self._loop, self._work(jobs), lambda: show(f"{self.usage.retries} retries"))

    async def _work(self, jobs: list[Job]) -> None:
        queue = iter(jobs)
        stops: list[Exception] = []

        async def worker() -> None:
            while not stops and (job := next(queue, None)):
                try:
                    await self._answer(job)
                except (ExchangeError, RequestError) as error:
                    self._fail(job, error)
                except Exception as error:
                    stops.append(error)
                    # After any other stop, replies that are being paid for are waited for.
                    if isinstance(error, DeadEndpointError):
                        for other in workers:
                            other.cancel()

        workers = [asyncio.create_task(worker()) for _ in jobs[: self._config.concurrency]]
        await asyncio.gather(*workers, return_exceptions=True)
        if stops:
            raise stops[0]

    async def _answer(self, job: Job) -> None:
        concessions, failures = self._concessions, 0
        while True:
            begun = time.monotonic()
            try:
                raw, decoded = await self._send(job, concessions)
                break
            except ExchangeError as error:
                if more := self._concede(job.request, concessions, error):
                    concessions = more
                    continue
                failures += 1
                last = failures > self._config.retries or not _worth_retrying(error)
                if not error.of_the_request and (last or isinstance(error, SilenceError)):
                    await self._check_alive(since=begun)
                if last:
                    raise
                self._count(retries=1)
                await asyncio.sleep(_backoff(failures, error))
        for concession in concessions - self._concessions:
            log.warning("%s refused a request, so from now on: %s.", self.identity, concession)
        self._concessions |= concessions
        self._check_tools_were_read(job.request, decoded)
        self._finish(job, raw, decoded)

    async def _send(self, job: Job, concessions: frozenset[Concession]) -> tuple[bytes, Completion]:
        body = self._wire.body(job.request, concessions)
        async with self._throttle as sent:
            job.started = sent
            try:
                answer = await self._exchange(job.request, body)
            except ExchangeError as error:
                if error.status in (429, 503, 529) or isinstance(error, SilenceError):
                    self._throttle.objected(sent, error.wait or 0 if _worth_retrying(error) else 0)
                raise
            self._throttle.succeeded()
        return answer

    async def _exchange(
        self, request: Request, body: bytes, within: float | None = None
    ) -> tuple[bytes, Completion]:
        """Whatever may have been billed without our hearing how much is charged in full."""
        written = request.max_tokens * samples(request)
        cost = most = self._prices.of(most_prompt_tokens(request, body), written)
        while not self._budget.reserve(most):
            await asyncio.sleep(0.02)
        try:
            raw = await self._connection.complete(body, within)
            decoded = completion.decode(raw)
            if decoded.usage and decoded.usage.prompt_tokens:
                cost = self._prices.of(decoded.usage.prompt_tokens, decoded.usage.written)
        except ExchangeError as error:
            cost = most if error.billed else Cost()
            raise
        except RequestError as error:
            raise ExchangeError(str(error)) from error
        finally:
            self._budget.settle(most, cost)
        self._last_success = time.monotonic()
        return raw, decoded

    def _concede(
        self, request: Request, made: frozenset[Concession], error: ExchangeError
    ) -> frozenset[Concession] | None:
        """More concessions, if the refusal asks for one that changes this request."""
        if not (error.of_the_request or error.status == 500):  # llama.cpp's for a template's error.
            return None
        body = self._wire.body(request, made)
        tries = (made | {concession} for concession in asked_for(str(error)))
        return next((more for more in tries if self._wire.body(request, more) != body), None)

    async def _check_alive(self, since: float) -> None:
        """A trivial request tells a dead endpoint from a row that it cannot stomach."""
        if self._last_success > since:
            return
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._why_dead())
        if cause := await asyncio.shield(self._probe):
            raise _dead(self._connection, cause)

    async def _why_dead(self) -> str:
        begun, cause = time.monotonic(), ""
        for failures in (1, 2):
            try:
                body = self._wire.body(_PROBE, self._concessions)
                _, decoded = await self._exchange(_PROBE, body, _PROBE_SECONDS)
            except StoppedError:  # The row's own next try will find the budget spent.
                return ""
            except ExchangeError as error:
                if error.of_the_request or self._last_success > begun:
                    return ""
                cause = str(error)
                if failures == 2 or not _worth_retrying(error) or isinstance(error, SilenceError):
                    break
                await asyncio.sleep(_backoff(failures, error))
            else:
                self._count_tokens(decoded)
                return ""
        return cause

    def _check_tools_were_read(self, request: Request, decoded: Completion) -> None:
        read = decoded.usage.prompt_tokens if decoded.usage else 0
        if self._warned_of_tools or not request.tools or not read:
            return
        if read < len(msgspec.json.encode(request.tools)) / 16:
            self._warned_of_tools = True
            log.warning(
                "%s read only %d tokens, so its chat template seems to drop the tools. "
                "Serve it with one that has them (--chat-template).",
                self.identity,
                read,
            )


def _worth_retrying(error: ExchangeError) -> bool:
    return error.passing and (error.wait or 0) <= _LONGEST_RETRY_AFTER


def _backoff(failures: int, error: ExchangeError) -> float:
    longest = min(FIRST_BACKOFF * 2.0 ** min(failures - 1, 16), _LONGEST_BACKOFF)
    return max(error.wait or 0, random.uniform(longest / 2, longest))


def _dead(connection: Connection, cause: str) -> DeadEndpointError:
    return DeadEndpointError(
        f"The endpoint {connection.base} is not working: {cause.rstrip('.')}. "
        "Check the server and the model's settings, then run again."
    )


async def _discover(connection: Connection, config: ModelConfig) -> Served:
    failures = 0
    while True:
        try:
            return await discover(connection, config)
        except ExchangeError as error:
            failures += 1
            # Nothing is lost by stopping now, so an address that does not answer is tried less.
            tries = 0 if isinstance(error, SilenceError) else config.retries if error.status else 1
            if failures > tries or not _worth_retrying(error):
                raise _dead(connection, str(error)) from None
            await asyncio.sleep(_backoff(failures, error))


async def _close(connection: Connection) -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    await connection.close()


@contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="endpoint", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _call(
    loop: asyncio.AbstractEventLoop,
    work: Coroutine[Any, Any, T],
    meanwhile: Callable[[], None] = lambda: None,
) -> T:
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        while not wait([future], timeout=0.25).done and not future.cancelled():
            meanwhile()
        return future.result()
    finally:
        future.cancel()  # On Ctrl-C, nothing more is sent.
