"""Has the service read a text aloud into a WAV file."""

import argparse
import json
import sys
import wave

from websockets.sync.client import connect


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m speech_service.client", description=__doc__)
    parser.add_argument("output")
    parser.add_argument("text")
    parser.add_argument("--url", default="ws://127.0.0.1:8000/speak", help="default: %(default)s")
    options = parser.parse_args()

    with connect(options.url, proxy=None) as socket:
        ready = json.loads(socket.recv())
        socket.send(options.text)
        with wave.open(options.output, "wb") as wav:
            wav.setparams((1, 2, ready["sample_rate"], 0, "NONE", ""))
            while isinstance(message := socket.recv(), bytes):
                wav.writeframes(message)
    if (reply := json.loads(message))["type"] == "error":
        sys.exit(reply["message"])


if __name__ == "__main__":
    main()
