"""A simulated network, on which real clients and servers run unchanged.

It is the sockets that are simulated, so asyncio's transports, `ssl` and every library run above them as they are. Each
socket still has a real descriptor, which is never bound or connected, and which keeps its options.

| File | Job |
| --- | --- |
| `network` | `simulate`, and the hosts |
| `packets`, `wire` | the packets on their way, and the choice of what happens to them |
| `isolation`, `sleep_sets` | which hosts share no memory, so that the order of their packets does not matter |
| `streams`, `datagrams`, `endpoints` | what the kernel keeps for a socket |
| `addresses`, `table` | names and addresses, and who is bound to each; the sockets by their descriptors |
| `sockets`, `waiting`, `lookups`, `tls` | the stand-ins for `socket`, `select` and `ssl` |

`tests/net/test_kernel.py` compares generated scripts with what real sockets do on 127.0.0.1.
"""

from nondet.net.network import Host, Network, simulate

__all__ = ["Host", "Network", "simulate"]
