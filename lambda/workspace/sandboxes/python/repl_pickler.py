"""A pickler that also saves the functions and classes that a session defined.

Saved states name the `make_` and `fill_` functions, so their names and parameters are part of the format.
"""

import abc
import enum
import functools
import importlib
import marshal
import pickle
import sys
import types

FUNCTION_ATTRIBUTES = (
    "__defaults__", "__kwdefaults__", "__annotations__", "__dict__", "__doc__",
    "__module__", "__name__", "__qualname__", "__type_params__",
)  # fmt: skip
DATACLASS_MARKERS = ("MISSING", "KW_ONLY", "_HAS_DEFAULT_FACTORY", "_FIELD", "_FIELD_CLASSVAR", "_FIELD_INITVAR")
CACHE_WRAPPER = type(functools.cache(len))


def make_attribute(module: str, name: str) -> object:
    return getattr(importlib.import_module(module), name)


def make_function(code: types.CodeType, scope: dict | str, closure: tuple | None) -> types.FunctionType:
    # A module's own dictionary, so that the function sees later changes to its globals.
    scope = vars(importlib.import_module(scope)) if isinstance(scope, str) else scope
    return types.FunctionType(code, scope, None, None, closure)


def make_cell() -> types.CellType:
    return types.CellType()


def make_class(metaclass: type, name: str, bases: tuple, body: dict) -> type:
    return types.new_class(name, bases, {"metaclass": metaclass}, lambda namespace: fill_body(namespace, body))


def make_read_only(mapping: dict) -> types.MappingProxyType:
    return types.MappingProxyType(mapping)


def make_cached(function: types.FunctionType, parameters: dict) -> object:
    return functools.lru_cache(**parameters)(function)


def make_enum(name: str, bases: tuple, members: list) -> type:
    """Makes the members as they were, without the class's own `__new__` and `__init__`, which come later."""

    def new(cls: type, value: object, data: tuple) -> enum.Enum:
        member = cls._member_type_.__new__(cls, *data)
        member._value_ = value
        return member

    body = {"__module__": "__main__", "__new__": new, "__init__": lambda self, *values: None, **dict(members)}
    return make_class(enum.EnumMeta, name, bases, body)


def fill_body(namespace: dict, body: dict) -> None:
    for name, value in body.items():  # An enum's namespace must see each item.
        namespace[name] = value


def fill_attributes(target: object, attributes: dict) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def fill_class(cls: type, state: tuple[dict, dict]) -> None:
    attributes, members = state
    fill_attributes(cls, attributes)
    for name, member_attributes in members.items():
        fill_attributes(cls[name], member_attributes)
    abc.update_abstractmethods(cls)


def is_importable(value: object) -> bool:
    module = getattr(value, "__module__", None)
    found = sys.modules.get(module) if module != "__main__" else None
    for name in getattr(value, "__qualname__", value.__name__).split("."):
        found = getattr(found, name, None)
    return found is value


def reduce_function(function: types.FunctionType) -> tuple:
    scope = function.__globals__
    module = sys.modules.get(scope.get("__name__"))
    if module and vars(module) is scope:
        scope = module.__name__
    else:
        scope = {name: scope[name] for name in function.__code__.co_names if name in scope}
    attributes = {name: getattr(function, name) for name in FUNCTION_ATTRIBUTES if hasattr(function, name)}
    return make_function, (function.__code__, scope, function.__closure__), attributes, None, None, fill_attributes


def reduce_cell(cell: types.CellType) -> tuple:
    try:
        return make_cell, (), {"cell_contents": cell.cell_contents}, None, None, fill_attributes
    except ValueError:
        return make_cell, ()


def reduce_class(cls: type) -> tuple:
    """Makes an empty class first and fills it afterwards, since its methods can refer to it."""
    made_by_python = (types.MemberDescriptorType, types.GetSetDescriptorType)
    attributes = {
        name: value for name, value in vars(cls).items() if name != "_abc_impl" and not isinstance(value, made_by_python)
    }
    attributes["__qualname__"] = cls.__qualname__
    # From Python 3.14, a function that holds the class's whole dictionary.
    if attributes.pop("__annotate_func__", None):
        attributes["__annotations__"] = cls.__annotations__
    if isinstance(cls, enum.EnumMeta):
        return reduce_enum(cls, attributes)
    body = {name: attributes.pop(name) for name in ("__module__", "__slots__", "__orig_bases__") if name in attributes}
    bases = cls.__bases__
    if type(cls).__name__ == "_TypedDictMeta":
        bases, body = (), {}
    elif "__orig_bases__" in body and not hasattr(cls, "__parameters__"):
        del body["__orig_bases__"]  # NamedTuple's is a function.
    return make_class, (type(cls), cls.__name__, bases, body), (attributes, {}), None, None, fill_class


def reduce_enum(cls: enum.EnumMeta, attributes: dict) -> tuple:
    def is_own(name: str) -> bool:
        return not (name.startswith("_") and name.endswith("_"))

    plain = cls._member_type_
    members = [
        (name, (member._value_, () if plain is object else plain.__getnewargs__(member)))
        for name, member in cls.__members__.items()
    ]
    methods = {
        name: value
        for name, value in attributes.items()
        if name not in cls.__members__ and (is_own(name) or isinstance(value, (types.FunctionType, classmethod)))
    }
    extras = {
        name: {key: value for key, value in vars(member).items() if is_own(key)}
        for name, member in cls.__members__.items()
    }
    return make_enum, (cls.__name__, cls.__bases__, members), (methods, extras), None, None, fill_class


class CodePickler(pickle.Pickler):
    def __init__(self, file) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        # dataclasses compares these by identity.
        dataclasses = sys.modules.get("dataclasses")
        self.markers = {id(getattr(dataclasses, name)): name for name in DATACLASS_MARKERS} if dataclasses else {}

    def reducer_override(self, value: object):
        kind = type(value)
        if kind is types.FunctionType:
            return NotImplemented if is_importable(value) else reduce_function(value)
        if isinstance(value, type):
            return NotImplemented if value.__module__ == "builtins" or is_importable(value) else reduce_class(value)
        if isinstance(value, types.ModuleType):
            return importlib.import_module, (value.__name__,)
        if kind is types.CodeType:
            return marshal.loads, (marshal.dumps(value),)
        if kind is types.CellType:
            return reduce_cell(value)
        if kind is types.MappingProxyType:
            return make_read_only, (dict(value),)
        if kind is property:
            return property, (value.fget, value.fset, value.fdel, value.__doc__)
        if kind in (classmethod, staticmethod):
            return kind, (value.__func__,)
        if kind is CACHE_WRAPPER and not is_importable(value):
            return make_cached, (value.__wrapped__, value.cache_parameters())
        if kind.__name__ == "TypeVar" and kind.__module__ == "typing" and not is_importable(value):
            return kind, (value.__name__,)
        if id(value) in self.markers:
            return make_attribute, ("dataclasses", self.markers[id(value)])
        return NotImplemented
