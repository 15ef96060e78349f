import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    *(
        "__main__",
        "__init__",
        "cli",
        "api",
        "inspection",
        "serving",
        "search",
        "validation",
        "splicing",
        "training",
        "tree",
        "cluster",
        "learners",
        "collective",
        "data",
    ),
    *("metrics", "codec", "errors"),
]


def imports(package):
    """Each file of a package, with the dotted parts of every name that it imports."""
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                stem = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                yield from ((path.relative_to(ROOT), stem + alias.name.split(".")) for alias in node.names)


def test_imports_point_down_the_layers():
    pairs = [(path, name[1]) for path, name in imports("arbtree") if name[0] == "arbtree" and name[1:]]
    upward = [(path, to) for path, to in pairs if LAYERS.index(to) < LAYERS.index(Path(path.parts[1]).stem)]
    assert len(pairs) > 500 and upward == []


def sources():
    return [
        path
        for package in ("arbtree", "native_kernels", "experiments")
        for path in (ROOT / package).rglob("*.py")
    ]


def test_no_class_name_is_defined_twice():
    nodes = [node for path in sources() for node in ast.parse(path.read_text()).body]
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(counts) > 100 and [name for name, count in counts.items() if count > 1] == []


def test_kernels_import_nothing_from_arbtree():
    assert {name[0] for _, name in imports("native_kernels")} & {"arbtree", "numba"} == {"numba"}


@pytest.mark.parametrize(("library", "owners"), [("mpi4py", {"cluster"}), ("pickle", set())])
def test_a_library_stays_in_its_place(library, owners):
    assert {path.parts[1] for path, name in imports("arbtree") if name[0] == library} == owners
