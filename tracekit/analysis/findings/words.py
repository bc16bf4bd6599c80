"""Advice in the words of the stack and the GPU that a capture shows."""

import re

from tracekit.analysis.kernels.stack import TOKEN_SERVERS, Stack

_ON_PYTORCH = (Stack.PYTORCH, Stack.VLLM, Stack.SGLANG)
_WITH_LOADERS = (Stack.PYTORCH, Stack.JAX, Stack.TENSORFLOW)
_IN_PYTHON = (*_WITH_LOADERS, *TOKEN_SERVERS, Stack.CUPY)
# Other calls only change their prefix.
_HIP_WORDS = {
    "PYTORCH_CUDA": "PYTORCH_HIP",
    " (-gpu=mem:separate:pinnedalloc with NVIDIA's compilers)": "",
    "cudaMallocHost": "hipHostMalloc",
    "CUDA graph": "HIP graph",
    ", or set CUDA_MODULE_LOADING=EAGER": "",
}
_MONITORS = {"nvidia": " (nvidia-smi)", "amd": " (amd-smi)"}


class Words:
    """Picks the wording of a fix, and says what the stack can do."""

    def __init__(self, stack: Stack, vendor: str | None) -> None:
        self.stack = stack
        self.serves = stack in TOKEN_SERVERS
        self.is_python = stack in _IN_PYTHON
        self.has_loaders = stack in _WITH_LOADERS
        self._vendor = vendor or ""
        # Names the tool that shows the GPU's state, to follow a clause.
        self.monitor_hint = _MONITORS.get(self._vendor, "")

    def choose(
        self,
        plain: str,
        *,
        pytorch: str | None = None,
        server: str | None = None,
        jax: str | None = None,
        tensorrt: str | None = None,
        directives: str | None = None,
    ) -> str:
        """The text for the capture's stack, or else `plain`, which speaks of CUDA's own calls."""
        texts = (
            server if self.serves else None,
            pytorch if self.stack in _ON_PYTORCH else None,
            {Stack.JAX: jax, Stack.TENSORRT: tensorrt, Stack.DIRECTIVES: directives}.get(self.stack),
        )
        text = next(filter(None, texts), plain)
        if self._vendor != "amd":
            return text
        for cuda, hip in _HIP_WORDS.items():
            text = text.replace(cuda, hip)
        return re.sub(r"\bcuda(?=[A-Z])", "hip", text)
