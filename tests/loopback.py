"""Keeps tests of remote sources on this machine."""

import socket

import pytest

_HERE = ("127.0.0.1", "::1", "localhost", None)


def loopback_only(patch):
    """Fails at any other host's name or address. GDAL is sent to a proxy that is not there."""

    def guard(owner, name, host_of):
        call = getattr(owner, name)

        def checked(*arguments, **options):
            if (host := host_of(*arguments)) not in _HERE:
                pytest.fail(f"{host} was about to be contacted")  # no `except Exception` hides it
            return call(*arguments, **options)

        patch.setattr(owner, name, checked)

    for name in ("connect", "connect_ex"):
        guard(socket.socket, name, lambda _, to: to[0] if isinstance(to, tuple) else None)
    for name in ("getaddrinfo", "gethostbyname"):
        guard(socket, name, lambda host, *_: host)
    for name in ("http_proxy", "https_proxy"):
        patch.setenv(name, "http://127.0.0.1:1")
    patch.setenv("no_proxy", "127.0.0.1,localhost")
