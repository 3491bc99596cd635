"""In a real Jupyter kernel, programs compile, travel to workers, and show themselves."""

import pytest
from jupyter_client.manager import start_new_kernel

CELLS = [
    """
%time import warnings
import nondet as nd
warnings.simplefilter("error", nd.CompileWarning)

@nd.nondet(compiled=True)
def bits(n):
    word = ""
    for _ in range(n):
        word += yield nd.choice("01")
    return word
""",
    "bits(2).all()",
    "bits(2).parallel(2).all()",
    "bits(2).progress().count()",
    "bits(1).tree()",
]


@pytest.mark.filterwarnings("ignore")
def test_in_a_kernel():
    manager, client = start_new_kernel()
    shown = []
    try:
        for cell in CELLS:
            messages = []
            reply = client.execute_interactive(cell, timeout=120, output_hook=messages.append)
            assert reply["content"]["status"] == "ok", reply["content"]
            shown.append([message["content"]["data"] for message in messages if "data" in message["content"]])
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert shown[1] == shown[2] == [{"text/plain": "['00', '01', '10', '11']"}]
    assert "6 nodes, 4 solutions" in shown[3][-2]["text/plain"]
    assert shown[4][0]["text/html"].startswith("<iframe")
