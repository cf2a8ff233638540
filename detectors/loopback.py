"""Which hosts are the machine that the code runs on."""

import ipaddress

# Addresses that mean "this machine" to a server that binds them, to an emulator or to a container.
THIS_MACHINE = {"0.0.0.0", "::", "10.0.2.2", "10.0.3.2", "host.docker.internal"}


def is_local(host: str) -> bool:
    try:
        return host in THIS_MACHINE or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
