"""Where the settings, the data and the server are. Light enough for `cca hook` to import."""

from pathlib import Path

import platformdirs

from adapter import NAME

ENV_PREFIX = "ADAPTER_"
# Reads a file with or without a byte-order mark.
ENV_FILE_ENCODING = "utf-8-sig"
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8080


def env_file() -> Path:
    return platformdirs.user_config_path(NAME) / "env"


def data_dir() -> Path:
    return platformdirs.user_data_path(NAME)


def local_url(host: str, port: int | str) -> str:
    """Where a client on this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
