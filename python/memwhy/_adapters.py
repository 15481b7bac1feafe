"""Counts the steps and evaluations of PyTorch and Keras, and so of Lightning and transformers.

The agent runs this file inside the job, which need not have memwhy installed, whenever a framework
is first seen at work. It hooks only what has been imported.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

mark = ctypes.PyDLL(None).memwhy_mark


def announce_before(owner: type, method: str, announce: Callable[[], object]) -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        announce()
        return original(*arguments, **keywords)

    wrapper.announces_to_memwhy = True  # type: ignore[attr-defined]
    setattr(owner, method, wrapper)


def is_adapted(method: object) -> bool:
    return hasattr(method, "announces_to_memwhy")


def adapt_torch(torch: Any) -> None:
    # A new hook would make torch.compile compile again.
    compiled = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    if is_adapted(torch.nn.Module.eval) or any(compiled.values()):
        return
    is_compiling = torch.compiler.is_compiling
    is_evaluating = False

    def on_eval() -> None:
        nonlocal is_evaluating
        if not is_compiling() and not is_evaluating:
            is_evaluating = True
            mark(b"evaluation", 1)

    # Lightning returns to training without calling train(), so it is the step that ends evaluation.
    def on_step(*_: object) -> None:
        nonlocal is_evaluating
        if is_compiling():
            return
        if is_evaluating:
            is_evaluating = False
            mark(b"evaluation", -1)
        mark(b"optimizer step", 0)

    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(on_step)
    announce_before(torch.nn.Module, "eval", on_eval)


def adapt_keras(keras: Any) -> None:
    callbacks = keras.callbacks.CallbackList
    if not is_adapted(callbacks.on_test_end):
        announce_before(callbacks, "on_train_batch_end", lambda: mark(b"optimizer step", 0))
        announce_before(callbacks, "on_test_begin", lambda: mark(b"evaluation", 1))
        announce_before(callbacks, "on_test_end", lambda: mark(b"evaluation", -1))


for name, adapt in {"torch": adapt_torch, "keras": adapt_keras}.items():
    try:
        adapt(sys.modules[name])
    except (KeyError, AttributeError):
        continue  # It is not in use, or is a version that we do not know.
