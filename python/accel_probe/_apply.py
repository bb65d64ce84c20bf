"""Choice.apply: a module on the chosen device and in the chosen precision."""

import collections
import contextlib
import functools
import inspect
import logging
import re
from collections.abc import Callable
from typing import Any

import torch

from ._copies import Applied, ModuleCopier, is_scripted, map_tensors, tensors_in
from ._errors import UsageError
from ._results import Choice

log = logging.getLogger(__package__)

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
IN_PLACE = re.compile(r".*[^_]_(\..*)?|__setitem__|__i\w+__")
CASTABLE = (torch.float64, *DTYPES.values())


def placed(tensor: Any, device: Any, dtype: Any) -> Any:
    """Ids, masks and quantized values keep their types."""
    return tensor.to(device=device, dtype=dtype if tensor.dtype in CASTABLE else None)


class Widening(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Repeats in fp32 an operator that refuses its 16-bit operands. An FFT or non-maximum
    suppression has no such kernel, and a matmul takes no mix of types."""

    was_needed = False

    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        try:
            return function(*args, **kwargs)
        except RuntimeError:
            if kwargs.get("out") is not None or kwargs.get("inplace"):
                raise
            # An operator that writes to its first operand must get that very tensor.
            writes = IN_PLACE.fullmatch(getattr(function, "__name__", ""))
            dtype = getattr(args[0], "dtype", None) if writes and args else torch.float32
            self.was_needed = True
            args, kwargs = cast_inputs(dtype if dtype in CASTABLE else None, None, args, kwargs)
            return function(*args, **kwargs)


class AppliedModule(Applied):
    """Takes the inputs of the module that was passed, and returns what that would. `module` is the
    one that runs."""

    def __init__(self, module: Any, device: Any, dtype: Any, own_dtype: Any, autocast: Any) -> None:
        super().__init__()
        self.module, self.training = module, module.training
        self._device, self._dtype, self._own_dtype = device, dtype, own_dtype
        self._autocast = autocast
        # Widening costs microseconds an operator, so it is dropped once a method runs without it.
        self._runs_narrow: set[str] = set()

    def _run(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        home = next((tensor.device for tensor in tensors_in((args, kwargs))), "cpu")
        args, kwargs = map_tensors(lambda it: placed(it, self._device, self._dtype), (args, kwargs))
        with contextlib.ExitStack() as stack:
            if self._autocast:
                stack.enter_context(torch.autocast(self._device.type, self._autocast))
            name, widening = getattr(method, "__name__", "forward"), None
            is_narrowed = self._dtype not in (None, self._own_dtype, torch.float32)
            if is_narrowed and name not in self._runs_narrow:
                widening = stack.enter_context(Widening())
            try:
                result = method(*args, **kwargs)
            except RuntimeError:
                self._runs_narrow.discard(name)  # These inputs may take another branch.
                raise
            if widening and not widening.was_needed:
                self._runs_narrow.add(name)
        computed = self._autocast or self._dtype
        return map_tensors(
            lambda it: placed(it, home, self._own_dtype if it.dtype == computed else None), result
        )

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._run(self.module, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """The model's own methods, such as generate(), take the same inputs as forward()."""
        if name == "module" or name.startswith("_"):
            return super().__getattr__(name)
        value = getattr(self.module, name)
        return functools.partial(self._run, value) if inspect.ismethod(value) else value

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """It has the model's own keys. Within a larger module it keeps the prefix, which that
        module's load_state_dict looks for."""
        owner: Any = super() if kwargs.get("prefix") else self.module
        return owner.state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.module.load_state_dict(*args, **kwargs)


def cast_inputs(dtype: Any, _layer: Any, args: Any, kwargs: Any) -> Any:
    return map_tensors(lambda it: placed(it, None, dtype), (args, kwargs))


def guard_layers(module: Any, dtype: Any) -> None:
    """A forward() may make float32 tensors of its own, which PyTorch's layers refuse to mix with
    their weights. So each layer casts what it is given."""
    if is_scripted(module):
        return
    home = type(module).forward.__module__ or ""
    if not home.startswith("torch.nn.modules.") or home.endswith((".module", ".container")):
        for child in module.children():
            guard_layers(child, dtype)
    elif [*module.parameters(), *module.buffers()]:
        module.register_forward_pre_hook(functools.partial(cast_inputs, dtype), with_kwargs=True)


def converted_copy(model: Any, device: Any, dtype: Any) -> Any:
    """Parameters that need no change are shared. Buffers never are, as a run may change them."""

    def convert(real: Any) -> Any:
        new = placed(real, device, dtype)
        if not isinstance(real, torch.nn.Parameter):
            return (new.clone() if new is real else new).detach()
        return real if new is real else torch.nn.Parameter(new.detach(), real.requires_grad)

    return ModuleCopier(convert)(model)


def is_quantized(model: Any) -> bool:
    """By PyTorch's own modules, by integer weights, or by tensor subclasses as torchao's are."""
    if any(".quantized" in type(part).__module__ for part in model.modules()):
        return True
    return any(
        it.dtype in (torch.int8, torch.uint8) or type(it) not in (torch.Tensor, torch.nn.Parameter)
        for it in (*model.parameters(), *model.buffers())
    )


def check(choice: Choice, model: Any) -> None:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"apply() takes an nn.Module, not {type(model).__name__}")
    if any(map(torch.nn.parameter.is_lazy, (*model.parameters(), *model.buffers()))):
        raise UsageError("usage", "the model has lazy layers; run it once before apply()")
    if choice.precision == "int8" and not is_quantized(model):
        raise UsageError(
            "usage",
            "this choice is for an int8 model, and apply() does not quantize. Convert the model as "
            "select() advises and check its accuracy, or choose with precisions='fp32'",
        )
    if choice.api != "native":
        api, count = "rocm" if torch.version.hip else "cuda", torch.cuda.device_count()
        if api != choice.api or (choice.index or 0) >= count:
            raise UsageError(
                "usage",
                f"this choice is for {choice.api} device {choice.index}, which PyTorch does not "
                "have here. Choose on this machine, without `profiles` or `apis`",
            )


def main_dtype(model: Any) -> Any:
    """That of most weights."""
    sizes: collections.Counter[Any] = collections.Counter()
    for weight in model.parameters():
        if weight.dtype in CASTABLE:
            sizes[weight.dtype] += weight.numel()
    return max(sizes, key=sizes.__getitem__, default=torch.float32)


def apply(choice: Choice, model: Any, scales_loss: bool) -> Any:
    check(choice, model)
    model = model.module if isinstance(model, Applied) else model
    settings = choice.settings
    device = torch.device(settings["device"])
    dtype = own_dtype = main_dtype(model)
    if "autocast" in settings:
        # An optimizer may hold these very parameters, and moving them loses nothing.
        module = model.to(device)
    elif choice.precision == "int8" or (dtype := DTYPES[choice.precision]) == own_dtype:
        module = converted_copy(model, device, None)  # What it keeps in fp32 stays so.
    else:
        module = converted_copy(model, device, dtype)
        guard_layers(module, dtype)
    if choice.threads:
        torch.set_num_threads(choice.threads)
    autocast = getattr(torch, settings["autocast"]) if settings.get("autocast") else None
    if autocast and choice.loss_scaling and not scales_loss:
        log.warning(
            "accel-probe trains in fp32, since small gradients vanish in fp16. For the speed and "
            "memory of this choice, use a GradScaler and pass loss_scaling=True to apply()"
        )
        autocast = None
    input_dtype = None if dtype == own_dtype == torch.float32 else dtype
    return AppliedModule(module, device, input_dtype, own_dtype, autocast)
