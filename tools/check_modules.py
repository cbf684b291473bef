"""Fails on a cycle between sibling modules, and on any use of the outside world in the core crate.

Usage: python tools/check_modules.py [ROOT]

A module depends on a sibling when a path in it, or in a module below it, leads into that sibling, also by way of a
name that their parent imports. Tests are left out. Cargo itself refuses a cycle between crates.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

NOT_CODE = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|'(?:[^'\\]|\\.)'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*", re.DOTALL)
USE = re.compile(r"\buse ([^;]+);")
OUTSIDE_WORLD = {"env", "fs", "net", "process", "thread", "time"}
PLAIN_DATA = {"Duration", "IpAddr", "Ipv4Addr", "Ipv6Addr"}
TERMINAL = re.compile(r"\b(?:e?print(?:ln)?|dbg)!|\bstd(?:in|out|err)\(")


def expand(tree: str) -> Iterator[Module]:
    """The paths in a `use` tree such as `a::{b, c::{d, e}}`."""
    stack: list[list[str]] = [[]]
    path: list[str] = []
    for token in re.findall(r"\w+|[{},*]", re.sub(r" as \w+", "", tree) + ","):
        if token == "{":
            stack.append(stack[-1] + path)
            path = []
        elif token in ",}":
            if path:
                yield (*stack[-1], *path)
            path = []
            if token == "}":
                stack.pop()
        else:
            path.append(token)


def paths(code: str) -> Iterator[Module]:
    for tree in USE.findall(code):
        yield from expand(tree)
    for path in re.findall(r"\w+(?:::\w+)+", USE.sub("", code)):
        yield tuple(path.split("::"))


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            if "tests" not in parts and parts != ("main",):
                module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
                self.code[module] = TESTS.sub("", NOT_CODE.sub("", file.read_text(encoding="utf-8")))
        self.imports = {
            module: {path[-1]: path for tree in USE.findall(code) for path in expand(tree) if len(path) > 1}
            for module, code in self.code.items()
        }

    def resolve(self, at: Module, path: Module, depth: int = 0) -> Module:
        """The module that defines what `path` names in the module `at`."""
        for position, name in enumerate(path):
            if name in ("crate", "super", "self"):
                at = {"crate": (), "super": at[:-1], "self": at}[name]
            elif (*at, name) in self.code:
                at = (*at, name)
            elif name in self.imports[at] and depth < 8:
                return self.resolve(at, self.imports[at][name] + path[position + 1 :], depth + 1)
            else:
                break
        return at

    def cycles(self) -> Iterator[str]:
        graphs: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for module, code in self.code.items():
            for target in {self.resolve(module, path) for path in paths(code)}:
                fork = next((i for i, (a, b) in enumerate(zip(module, target, strict=False)) if a != b), None)
                if fork is not None:
                    graphs[module[:fork]][module[fork]].add(target[fork])
        for parent, graph in sorted(graphs.items()):
            try:
                TopologicalSorter({name: sorted(uses) for name, uses in sorted(graph.items())}).prepare()
            except CycleError as error:
                yield f"a cycle in {'::'.join(parent) or 'the root'}: {' -> '.join(reversed(error.args[1]))}"

    def impurities(self) -> Iterator[str]:
        for module, code in sorted(self.code.items()):
            standard = [path for path in paths(code) if path[0] == "std" and not PLAIN_DATA & set(path)]
            used = {name for path in standard for name in path[1:2]} & OUTSIDE_WORLD
            for name in sorted(used | set(TERMINAL.findall(code))):
                yield f"{'::'.join(module)} uses {name}"


def main(root: Path) -> int:
    faults = []
    for source in [root / "src", *sorted(root.glob("crates/*/src"))]:
        crate = Crate(source)
        found = [*crate.cycles(), *(crate.impurities() if source.parent.name == "core" else [])]
        faults += [f"{source.relative_to(root)}: {fault}" for fault in found]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
