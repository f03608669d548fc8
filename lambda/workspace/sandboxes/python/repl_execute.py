"""Runs a model's code as a prompt would."""

import ast
import linecache
import sys


def execute(source: str, filename: str, namespace: dict, about_packages) -> int:
    """Returns an exit code. `about_packages()` says what to do without a package."""
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    try:
        module = compile(source, filename, "exec", ast.PyCF_ONLY_AST)
        last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
        exec(compile(module, filename, "exec"), namespace)
        if last:
            value = eval(compile(ast.Expression(last.value), filename, "eval"), namespace)
            if value is not None:
                print(repr(value))
    except SystemExit as stop:
        if stop.code:
            print(f"SystemExit: {stop.code}", file=sys.stderr)
            return 1
    except BaseException as error:
        import traceback

        traceback.print_exception(type(error), error, error.__traceback__.tb_next)
        typed_pip = isinstance(error, SyntaxError) and "pip install" in (error.text or "")
        if typed_pip or isinstance(error, ModuleNotFoundError):
            print(about_packages(), file=sys.stderr)
        return 1
    return 0
