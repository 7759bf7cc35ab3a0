"""Serves one of Piper's voices: text in and sound out at /speak, and figures at /metrics."""

import argparse
import ctypes
import logging
import sys
from pathlib import Path

import uvicorn

import ebb
from speech_service.app import MAX_MESSAGE_BYTES, Service
from speech_service.voice import Voice

M_MMAP_THRESHOLD = -3  # from malloc.h
M_ARENA_MAX = -8


def keep_heap_small() -> None:
    """Left alone, glibc gives each worker a heap, which keeps its longest sentence's pages."""
    mallopt = ctypes.CDLL("libc.so.6").mallopt
    mallopt(M_ARENA_MAX, 1)
    mallopt(M_MMAP_THRESHOLD, 128 * 1024)  # the default, which no longer rises once it is set


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m speech_service", description=__doc__)
    parser.add_argument("voice", type=Path, help="NAME.onnx, with NAME.onnx.json beside it")
    parser.add_argument("--memory-limit", help="such as 384M; else EBB_MEMORY_LIMIT, or Ebb's own")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

    keep_heap_small()
    try:
        runtime = ebb.Runtime(memory_limit=options.memory_limit, environment=True)
        service = Service(runtime, Voice(runtime, options.voice))
    except (ebb.Error, OSError, ValueError) as error:
        sys.exit(f"speech_service: {error}")
    uvicorn.run(
        service.app,
        host=options.host,
        port=options.port,
        ws="websockets-sansio",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # speech hardly compresses
        timeout_graceful_shutdown=5,  # for clients that have stopped reading
        log_config=None,
        access_log=False,
    )


if __name__ == "__main__":
    main()
