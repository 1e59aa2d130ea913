"""What programs can rely on: names, keywords, flags, routes and the fields of each output."""

import dataclasses
import inspect
import io

import typer

import veduta
from veduta.cli import app
from veduta.web.app import create_app
from veduta.web.rules import Rules


def describe(result, collection):
    """Return the surface of the installed Veduta as plain data. `result` is any search of `collection`."""
    veduta.write_csv(result, table := io.StringIO())
    plain = result.to_dict()
    return {
        "names": _names(veduta) | _names(veduta.pfm),
        "options": dict.fromkeys(veduta.Options.__annotations__, True),
        "commands": dict(_commands(typer.main.get_command(app), "veduta")),
        "web": _web(collection),
        "csv": table.getvalue().splitlines()[0].split(",")[:11],
        "json": dict.fromkeys([*plain, *(f"matches.{key}" for key in plain["matches"][0])], True),
        "xarray": {name: list(array.dims) for name, array in result.to_xarray().variables.items()},
    }


def _names(module):
    found = {}
    for name in module.__all__:
        own, path = getattr(module, name), f"{module.__name__}.{name}"
        found[path] = _signature(own) if inspect.isfunction(own) else {}
        if inspect.isclass(own) and name != "Options":
            found[path] = {"bases": {base.__name__: True for base in own.__mro__ if base.__name__[0] != "_"}}
            if dataclasses.is_dataclass(own) or ("__init__" in vars(own) and name not in _NOT_BUILT):
                found[path] |= _signature(own)
            for member, value in vars(own).items():
                if member[0] != "_" and not member.startswith("set_"):
                    found[f"{path}.{member}"] = _signature(value) if inspect.isfunction(value) else {}
    return found


_NOT_BUILT = "Collection", "GridFeature"


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD],
        "required": ",".join(
            p.name
            for p in parameters
            if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        ),
        "defaults": {p.name: repr(p.default) for p in parameters if p.default is not p.empty},
    }


def _commands(command, path):
    flags = {
        flag: {"switch": bool(p.is_flag), "repeats": bool(p.multiple), "required": p.required}
        for p in command.params
        if p.param_type_name == "option"
        for flag in p.opts
    }
    arguments = [p.nargs for p in command.params if p.param_type_name == "argument"]
    yield path, {"arguments": arguments, "flags": flags}
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _web(collection):
    api = create_app(collection, Rules())._app.openapi()
    routes = {
        f"{method} {path}": {p["name"]: p["required"] for p in route.get("parameters", ())}
        for path, methods in api["paths"].items()
        for method, route in methods.items()
    }
    models = {
        name: {
            "fields": dict.fromkeys(model["properties"], True),
            "required": ",".join(model.get("required", ())),
        }
        for name, model in api["components"]["schemas"].items()
        if "ValidationError" not in name
    }
    return routes | models
