"""Serve the helpdesk on loopback. The first line printed is its base URL."""

import argparse
import socket

import uvicorn
from helpdesk.main import create_app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8077, help="0 picks a free port")
    with socket.create_server(("127.0.0.1", parser.parse_args().port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(create_app(), log_level="critical"))
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        server.run([listener])


if __name__ == "__main__":
    main()
