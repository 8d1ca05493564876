"""A launcher for --via that runs its command on this machine, behind a link that counts and delays.

Usage: slow_link.py LOG MILLISECONDS COMMAND... Each piece that passes adds a line to the log: its bytes, and 1 if it
starts a round trip, which a request after a reply does.
"""

import os
import queue
import subprocess
import sys
import threading
import time


def main() -> None:
    log = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    delay = float(sys.argv[2]) / 2000
    process = subprocess.Popen(sys.argv[3:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    has_replied = True

    def relay(source: int, target: int) -> None:
        pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def receive() -> None:
            nonlocal has_replied
            while piece := os.read(source, 1 << 20):
                os.write(log, f"{len(piece)} {int(source == 0 and has_replied)}\n".encode())
                has_replied = source != 0
                pieces.put((time.monotonic() + delay, piece))
            pieces.put((0, b""))

        threading.Thread(target=receive, daemon=True).start()
        with open(target, "wb") as output:
            for due, piece in iter(pieces.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                output.write(piece)
                output.flush()

    threading.Thread(target=relay, args=(0, os.dup(process.stdin.fileno())), daemon=True).start()
    process.stdin.close()
    relay(process.stdout.fileno(), 1)
    os._exit(process.wait())


if __name__ == "__main__":
    main()
