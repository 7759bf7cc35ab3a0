"""One of Piper's voices behind a WebSocket, inside a memory limit. See docs/service.md."""
