"""The source keeps the shape that docs/architecture.md describes."""

import ast
from collections import Counter

from support.needs import ROOT

FILES = {
    ".".join(file.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): file
    for top in ("daemon", "workers")
    for file in (ROOT / top).rglob("*.py")
}
TREES = {name: ast.parse(file.read_text(encoding="utf-8")) for name, file in FILES.items()}
PACKAGES = {name for name, file in FILES.items() if file.name == "__init__.py"}


def exports(package):
    assignments = (node for node in TREES[package].body if isinstance(node, ast.Assign))
    return next((ast.literal_eval(node.value) for node in assignments if ast.unparse(node.targets[0]) == "__all__"), [])


def imports(module):
    """Yield each package that a module imports from, with the name or the module that it takes from there."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom) and node.module in PACKAGES:
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module in FILES:
            yield tuple(node.module.rsplit(".", 1))
        elif isinstance(node, ast.Import):
            yield from (
                tuple(alias.name.rsplit(".", 1)) for alias in node.names if alias.name in FILES.keys() - PACKAGES
            )


def test_from_outside_a_package_only_its_exports_are_imported():
    outside = {
        (module, package, name)
        for module in FILES
        for package, name in imports(module)
        if not f"{module}.".startswith(f"{package}.") and f"{package}.{name}" not in PACKAGES
    }
    assert len(outside) > 1000
    assert not sorted((module, package, name) for module, package, name in outside if name not in exports(package))


def test_each_package_says_what_it_is_for_and_has_a_dozen_modules_at_most():
    assert not [package for package in PACKAGES if not ast.get_docstring(TREES[package])]
    sizes = Counter(module.rpartition(".")[0] for module in FILES.keys() - PACKAGES)
    assert not {package: size for package, size in sizes.items() if size > 12}


def test_no_two_classes_have_one_name():
    names = Counter(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1]
