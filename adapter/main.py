"""`python -m adapter.main`: reads the settings and serves."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from adapter.banner import banner
from adapter.claude.signin import sign_in
from adapter.core.errors import SetupError
from adapter.core.files import private_dir
from adapter.core.heap import built_to_last, share_heaps
from adapter.core.logs import start_logging
from adapter.core.settings import Settings, load_settings
from adapter.core.spelling import check_spelling


def serve(settings: Settings) -> None:
    # Whatever we and Claude Code write is private to the user.
    os.umask(0o077)
    share_heaps()
    start_logging(settings.log_level)
    for warning in check_spelling():
        logging.getLogger("adapter").warning(warning)
    settings = settings.with_kept_key()
    with _listen(settings) as listener, sole_server(settings):
        with built_to_last(), ThreadPoolExecutor(1) as background:
            found = background.submit(sign_in, settings)
            # Imported late, so that a wrong setting or a busy port is reported at once.
            from adapter.api.server import Server
            from adapter.app import create_app

            server = Server(create_app(settings), settings)
        print(banner(settings, found.result()), flush=True)
        server.run([listener])


@contextmanager
def sole_server(settings: Settings) -> Iterator[None]:
    """Two servers on one SQLite file would lose each other's turns. Commands take no such lock."""
    with ExitStack() as held:
        if settings.database_url is None:
            path = settings.db_path.resolve()
            private_dir(path.parent)
            try:
                held.enter_context(FileLock(f"{path}.server.lock", timeout=1, mode=0o600))
            except Timeout:
                raise SetupError(
                    f"Another server is using the database {path}. Stop it, or give this one its "
                    "own ADAPTER_DB_PATH and ADAPTER_MEMORY_DIR. Servers can share only "
                    "PostgreSQL (ADAPTER_DATABASE_URL)."
                ) from None
        yield


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Stop the program "
            "that uses this port, or set ADAPTER_PORT or ADAPTER_HOST."
        ) from error
    # Connections inherit this. Without it, a token can wait 40 ms for the previous one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def main() -> None:
    try:
        serve(load_settings())
    except SetupError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        from adapter.database.failures import storage_failure

        failure = storage_failure(error)
        if not (failure or isinstance(error, OSError)):
            raise
        file = getattr(error, "filename", None)
        where = f"Cannot write {file}: " if failure and file else ""
        sys.exit(f"Error: {where}{failure or error}")


if __name__ == "__main__":
    main()
