"""The routes, as an ASGI application. docs/service.md has the protocol."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any

import prometheus_client as prometheus
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.status import WS_1013_TRY_AGAIN_LATER
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

import ebb
from speech_service.voice import Voice

# Ebb's limit covers the model and its runs. These bound what the service holds outside it.
MAX_CONNECTIONS = 32
MAX_MESSAGE_BYTES = 64 * 1024  # for the server to enforce, before it has read the message
MAX_CHARACTERS = 2000
RUNS_AT_ONCE = 8
SAMPLES_PER_MESSAGE = 16 * 1024

OUTCOMES = ("done", "bad_request", "too_large", "internal", "cancelled")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f]")  # eSpeak NG takes some as commands

logger = logging.getLogger(__name__)


class BadRequestError(Exception):
    """Its message is for the client."""


def text_of(message: Message) -> str:
    text: str | None = message.get("text")
    if text is None:
        raise BadRequestError("send the words in a text message, not a binary one")
    if len(text) > MAX_CHARACTERS:
        raise BadRequestError(f"the text has {len(text)} characters, over {MAX_CHARACTERS}")
    if control := CONTROL_CHARACTER.search(text):
        raise BadRequestError(f"the text has the control character U+{ord(control[0]):04X}")
    return text


async def next_message(socket: WebSocket, gone: ebb.CancelToken) -> Message:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        gone.cancel()
    return message


class Service:
    """`app` serves the voice, and closes the runtime when it shuts down."""

    def __init__(self, runtime: ebb.Runtime, voice: Voice) -> None:
        self._runtime = runtime
        self._voice = voice
        self._workers = ThreadPoolExecutor(RUNS_AT_ONCE)
        self._connections: set[WebSocket] = set()

        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        gauge = prometheus.Gauge("speech_connections", "Open connections.", registry=registry)
        gauge.set_function(lambda: len(self._connections))
        self._turned_away = prometheus.Counter(
            "speech_connections_refused", "Connections over the limit.", registry=registry
        )
        self._seconds_spoken = prometheus.Counter(
            "speech_audio_seconds", "Speech that was sent.", registry=registry
        )
        self._request_seconds = prometheus.Histogram(
            "speech_request_seconds", "From a text to its outcome.", ["outcome"], registry=registry
        )
        for outcome in OUTCOMES:
            self._request_seconds.labels(outcome)

        routes = [WebSocketRoute("/speak", self._connect), Route("/metrics", self._metrics)]
        self.app = Starlette(routes=routes, lifespan=self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        yield
        self._workers.shutdown(cancel_futures=True)
        logger.info("Ebb has shut down, with %d bytes in its ledger", self._runtime.close())

    async def _metrics(self, request: Request) -> Response:
        ledger = self._runtime.memory_text("prometheus").encode()
        own = prometheus.generate_latest(self._registry)
        return Response(ledger + own, media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)

    async def _connect(self, socket: WebSocket) -> None:
        with suppress(WebSocketDisconnect):
            await socket.accept()
            if len(self._connections) >= MAX_CONNECTIONS:
                self._turned_away.inc()
                await socket.close(WS_1013_TRY_AGAIN_LATER, f"over {MAX_CONNECTIONS} connections")
                return
            self._connections.add(socket)
            try:
                await socket.send_json({"type": "ready", "sample_rate": self._voice.sample_rate})
                await self._converse(socket)
            finally:
                self._connections.remove(socket)

    async def _converse(self, socket: WebSocket) -> None:
        """It listens while it answers, so that a client who leaves ends their run."""
        gone = ebb.CancelToken()
        clock = asyncio.get_running_loop().time
        message = await next_message(socket, gone)
        while not gone.cancelled:
            upcoming = asyncio.create_task(next_message(socket, gone))
            start, outcome = clock(), "cancelled"
            try:
                reply = await self._answer(socket, message, gone)
                await socket.send_json(reply)
                outcome = reply.get("code", "done")
            except BaseException:
                gone.cancel()
                upcoming.cancel()
                raise
            finally:
                self._request_seconds.labels(outcome).observe(clock() - start)
            message = await upcoming

    async def _answer(
        self, socket: WebSocket, message: Message, gone: ebb.CancelToken
    ) -> dict[str, Any]:
        """Sends the sound, and returns the reply that is to follow it."""
        in_worker = asyncio.get_running_loop().run_in_executor
        spoken = 0
        try:
            sentences = await in_worker(self._workers, self._voice.sentences, text_of(message))
            if not sentences:
                raise BadRequestError("the text has nothing to say aloud")
            for sentence in sentences:
                samples = await in_worker(self._workers, self._voice.say, sentence, gone)
                for at in range(0, len(samples), SAMPLES_PER_MESSAGE):
                    await socket.send_bytes(samples[at : at + SAMPLES_PER_MESSAGE].tobytes())
                self._seconds_spoken.inc(len(samples) / self._voice.sample_rate)
                spoken += 1
            return {"type": "done", "sentences": spoken}
        except BadRequestError as error:
            failure: dict[str, Any] = {"code": "bad_request", "message": str(error)}
        except ebb.MemoryLimitError as error:
            failure = {
                "code": "too_large",
                "message": f"sentence {spoken + 1} does not fit in memory, so split it: {error}",
                "needed_bytes": error.needed_bytes,
                "limit_bytes": error.limit_bytes,
            }
        except ebb.CancelledError:
            raise WebSocketDisconnect from None
        except ebb.Error:
            logger.exception("The voice failed")
            failure = {"code": "internal", "message": "the voice failed; the server's log says why"}
        return {"type": "error", "sentences": spoken, **failure}
