"""Every use of numba's private API. pyproject.toml caps numba's version for this module."""

import copy
import gc
import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding, ir
from numba.core import cgutils as cgutils
from numba.core import event, serialize, types
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, compile_result
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from hopsolve.jit import cache

NO_ALLOCATION = {"_nrt": False, "no_cfunc_wrapper": True}
NO_PYTHON_WRAPPER = {"no_cpython_wrapper": True}


class KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Omits numba's passes for reference counts, as kernels have none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                builder = self._codegen._pass_builder()
                builder.getFunctionPassManager().run(function, builder)

    def _optimize_final_module(self) -> None:
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class CalleeLibrary(KernelLibrary):
    """Holds simplified IR for kernels to link and optimise. It has no machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        for function in self._final_module.functions:
            # The names of numba's own helpers are unique in one process only.
            if function.name.startswith("_ZN5numba") and not function.is_declaration:
                function.linkage = "internal"
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return self  # numba asks it only for `set_env`

    def set_env(self, name: str, environment: object) -> None:
        pass


class KernelCompiler(Compiler):  # type: ignore[misc]
    """numba's pipeline, with the libraries above."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        library_class = CalleeLibrary if state.flags.no_cpython_wrapper else KernelLibrary
        state.library = library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # repeated scans of the growing IR would take a tenth of the time
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()

    def _compile_bytecode(self) -> Any:
        # Symbols have a serial number, which is not unique among the processes that fill a cache.
        identity = self.state.func_id
        identity.unique_id = (
            f"{identity.unique_id}_{cache.compute_function_digest(identity.func)[:16]}"
        )
        return super()._compile_bytecode()


class Reference(types.Type):  # type: ignore[misc]
    """The type of a pointer to the fields of a named tuple, in the frame of a kernel's wrapper."""

    def __init__(self, target: Any) -> None:
        self.target = target
        digest = hashlib.sha256(repr(describe_types([target])).encode()).hexdigest()
        super().__init__(f"{target.instance_class.__name__}_{digest[:16]}")


def register_reference_type(tuple_class: type) -> None:
    infer_tuple_type = typeof_impl.dispatch(tuple)
    typeof_impl.register(
        tuple_class, lambda value, context: Reference(infer_tuple_type(value, context))
    )


@register_model(Reference)
class ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: Reference) -> None:
        fields = ir.LiteralStructType([manager[one].get_value_type() for one in reference.target])
        super().__init__(manager, reference, fields.as_pointer())

    def from_argument(self, builder: Any, pointer: Any) -> Any:
        # This lets LLVM hoist conditional loads out of loops.
        size = cpu_target.target_context.get_abi_sizeof(self.be_type.pointee)
        pointer.attributes.dereferenceable = size
        return pointer


@infer_getattr
class ReferenceAttributes(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        return dict(zip(reference.target.fields, reference.target, strict=True)).get(name)


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def load_field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    index = reference.target.fields.index(name)
    field = builder.load(cgutils.gep_inbounds(builder, pointer, 0, index))
    # Only the wrapper writes the fields, and numba never inlines a kernel into its wrapper.
    field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


@unbox(Reference)  # type: ignore[untyped-decorator]
def unbox_reference(reference: Reference, instance: Any, unboxer: Any) -> Any:
    builder, api = unboxer.builder, unboxer.pyapi
    pointer = cgutils.alloca_once(builder, unboxer.context.get_value_type(reference).pointee)
    has_failed = cgutils.false_bit
    cleanups = []
    for index, field_type in enumerate(reference.target):
        item = api.tuple_getitem(instance, index)
        field = cgutils.gep_inbounds(builder, pointer, 0, index)
        if isinstance(field_type, types.Array) and not unboxer.context.enable_nrt:
            # In place, and without a branch per array.
            status = api.numba_array_adaptor(item, builder.bitcast(field, api.voidptr))
            is_error = cgutils.is_not_null(builder, status)
        else:
            native = unboxer.unbox(field_type, item)
            builder.store(native.value, field)
            is_error = native.is_error
            cleanups += [native.cleanup] if native.cleanup else []
        has_failed = builder.or_(has_failed, is_error)
    return NativeValue(pointer, has_failed, lambda: [cleanup() for cleanup in cleanups])


class KernelCache(NullCache):  # type: ignore[misc]
    """Stores a kernel's machine code under a digest of all that it was compiled from.

    numba's own cache misses edits to callees in other files, and sets up the compiler before a
    load, which takes longer than most solves.
    """

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def get_entry_path(self, signature: Any, codegen: Any) -> Path:
        environment = numba.__version__, codegen.magic_tuple(), numba.config.BOUNDSCHECK
        return cache.get_entry_path(self.dispatcher, (describe_types(signature), environment))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        payload = cache.read_entry(self.get_entry_path(sig, target_context.codegen()))
        return payload and self.rebuild_result(target_context, payload)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # whose addresses hold in this process only
            with suppress(OSError):  # a full or read-only disk only costs a later compilation
                path = self.get_entry_path(sig, cres.codegen)
                cache.write_entry(path, serialize.dumps(self.reduce_result(cres)))

    def reduce_result(self, result: Any) -> Any:
        return result._replace(type_annotation="")._reduce()  # which is slow to format

    def rebuild_result(self, context: Any, payload: Any) -> Any:
        return CompileResult._rebuild(context, *payload)


class CalleeCache(KernelCache):
    """Stores a kernel function's IR, so that processes that compile other kernels share it."""

    def reduce_result(self, result: Any) -> Any:
        descriptor = copy.copy(result.fndesc)
        descriptor.typemap = descriptor.calltypes = None
        bitcode = result.library._final_module.as_bitcode()
        return bitcode, descriptor, result.environment, result.signature

    def rebuild_result(self, context: Any, payload: Any) -> Any:
        bitcode, descriptor, environment, signature = payload
        library = CalleeLibrary(context.codegen(), descriptor.qualname)
        library._final_module = binding.parse_bitcode(bitcode)
        library._finalize_final_module()
        return compile_result(
            typing_context=context.typing_context,
            target_context=context,
            entry_point=context.get_executable(library, descriptor, environment),
            signature=signature,
            objectmode=False,
            fndesc=descriptor,
            library=library,
            environment=environment,
        )


def describe_types(numba_types: Any) -> list[Any]:
    """Return argument types with their field names and modules, which `str` omits."""
    return [
        (one.instance_class.__module__, one.name, one.fields, describe_types(one.types))
        if hasattr(one, "instance_class") and hasattr(one, "fields")
        else str(one)
        for one in numba_types
    ]


def enable_cache(dispatcher: Any) -> None:
    is_callee = NO_PYTHON_WRAPPER.items() <= dispatcher.targetoptions.items()
    dispatcher._cache = (CalleeCache if is_callee else KernelCache)(dispatcher)


class CompileListener(event.Listener):  # type: ignore[misc]
    """Calls `callback` once, when the first compilation starts."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback = callback
        self.has_fired = False

    def install_listener(self) -> AbstractContextManager[object]:
        return cast(AbstractContextManager[object], event.install_listener("numba:compile", self))

    def on_start(self, _: object) -> None:
        if not self.has_fired:
            self.has_fired = True
            self.callback()

    def on_end(self, _: object) -> None:
        pass
