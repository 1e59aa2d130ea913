"""The benchmarks take too long to run here, but they must keep up with the code that they measure."""

import ast
from pathlib import Path
from pkgutil import resolve_name


def test_what_the_benchmarks_import_from_veduta_is_there():
    trees = [ast.parse(path.read_text()) for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py")]
    imports = [node for tree in trees for node in tree.body if isinstance(node, ast.ImportFrom)]
    names = {f"{own.module}.{name.name}" for own in imports for name in own.names}
    found = [resolve_name(name) for name in sorted(names) if name.startswith("veduta.")]
    assert len(found) > 20
