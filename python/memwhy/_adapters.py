"""Counts the steps and evaluations of PyTorch and Keras, and so of Lightning and transformers.
It also announces each cell that IPython runs.

The probe runs this file inside the job, which need not have memwhy installed. It calls `adapt`
again and again while a framework is being imported, so a class is hooked before it is ever used.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any


def announce_before(owner: type, method: str, announce: Callable[[], object]) -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        announce()
        return original(*arguments, **keywords)

    setattr(owner, method, wrapper)


def adapt_torch(optimizer: Any, probe: Any) -> None:
    mark = probe.memwhy_mark
    torch = sys.modules["torch"]
    original = optimizer._optimizer_step_code
    add_group = optimizer.add_param_group
    is_evaluating = False

    def is_compiling() -> bool:
        return bool(torch.compiler.is_compiling())

    def on_eval() -> None:
        nonlocal is_evaluating
        if not is_compiling() and not is_evaluating:
            is_evaluating = True
            mark(b"evaluation", 1)

    # Ending a phase that never began only names its mark, which says that no step has ended yet.
    @functools.wraps(add_group)
    def on_new_group(self: object, *arguments: Any, **keywords: Any) -> Any:
        if not is_compiling():
            mark(b"optimizer step", -1)
            mark(f"optimizer: {type(self).__name__}".encode(errors="replace"), -1)
        return add_group(self, *arguments, **keywords)

    # PyTorch calls this method after every step, for its profiler, which reads the name `self`.
    # Lightning returns to training without calling train(), so it is the step that ends evaluation.
    @functools.wraps(original)
    def after_step(self: object) -> None:
        nonlocal is_evaluating
        original(self)
        if is_compiling():
            return
        if is_evaluating:
            is_evaluating = False
            mark(b"evaluation", -1)
        mark(b"optimizer step", 0)

    # Before 2.3 there is no way to ask whether the compiler is tracing.
    if tuple(map(int, str(torch.__version__).split(".")[:2])) >= (2, 3):
        announce_before(sys.modules["torch.nn.modules.module"].Module, "eval", on_eval)
        optimizer._optimizer_step_code = after_step
        optimizer.add_param_group = on_new_group


def adapt_cuda_graph(graph: Any, probe: Any) -> None:
    mark = probe.memwhy_mark
    announce_before(graph, "capture_begin", lambda: mark(b"CUDA graph capture", 1))
    announce_before(graph, "capture_end", lambda: mark(b"CUDA graph capture", -1))


def adapt_keras(callbacks: Any, probe: Any) -> None:
    mark = probe.memwhy_mark
    announce_before(callbacks, "on_train_batch_end", lambda: mark(b"optimizer step", 0))
    announce_before(callbacks, "on_test_begin", lambda: mark(b"evaluation", 1))
    announce_before(callbacks, "on_test_end", lambda: mark(b"evaluation", -1))


def adapt_ipython(compiler: Any, probe: Any) -> None:
    original = compiler.cache

    @functools.wraps(original)
    def cache(
        self: object, transformed_code: str, number: int = 0, *more: Any, **keywords: Any
    ) -> Any:
        file = original(self, transformed_code, number, *more, **keywords)
        fields = (str(field).replace("\0", " ") for field in (number, file, transformed_code))
        cell = "".join(f"{field}\0" for field in fields).encode(errors="replace")
        probe.memwhy_cell(cell, len(cell))
        return file

    compiler.cache = cache


# By module and class. Keras has moved its class twice.
waiting = {
    ("torch.optim.optimizer", "Optimizer"): adapt_torch,
    ("torch.cuda.graphs", "CUDAGraph"): adapt_cuda_graph,
    ("keras.src.callbacks.callback_list", "CallbackList"): adapt_keras,
    ("keras.src.callbacks", "CallbackList"): adapt_keras,
    ("keras.callbacks", "CallbackList"): adapt_keras,
    ("IPython.core.compilerop", "CachingCompiler"): adapt_ipython,
}
adapted: list[type] = []


def adapt() -> None:
    for module, name in list(waiting):
        owner = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if owner is None:
            continue
        hook = waiting.pop((module, name))
        if owner not in adapted:
            import ctypes

            adapted.append(owner)
            hook(owner, ctypes.PyDLL(None))
