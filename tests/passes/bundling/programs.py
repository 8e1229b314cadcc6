"""Multi-file programs for the bundler: writing them down, generating them and running them."""

import contextlib
import importlib
import io
import os
import random
import runpy
import sys
from pathlib import Path
from textwrap import dedent, indent

from minrepro.launch.launch import ENTRY, Launch
from minrepro.launch.module import Module


def launch_of(sources, root="/project", target=("main.py",), **fields):
    """`sources` maps relative paths to code."""
    entry = target[0] if target[0] != "-m" else target[1].replace(".", "/") + ".py"
    entry = entry if entry in sources else entry.removesuffix(".py") + "/__main__.py"
    modules = {}
    for relative, text in sources.items():
        name = ENTRY if relative == entry else relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        modules[f"{root}/{relative}"] = Module(f"{root}/{relative}", name, dedent(text))
    return Launch(sys.executable, target, str(root), modules=modules, **fields)


def output_of(launch, folder):
    """What the launch prints when only its own modules exist, in `folder`. An exception counts as output."""
    for path, module in launch.modules.items():
        file = Path(folder, os.path.relpath(path, launch.cwd))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(module.text)
    before = set(sys.modules), list(sys.path), dict(os.environ), sys.dont_write_bytecode
    printed = io.StringIO()
    sys.dont_write_bytecode = True
    try:
        with contextlib.redirect_stdout(printed):
            if launch.target[0] == "-m":
                sys.path.insert(0, str(folder))
                runpy.run_module(launch.target[1], run_name=ENTRY, alter_sys=True)
            else:
                script = Path(folder, os.path.relpath(launch.entry.path, launch.cwd))
                sys.path.insert(0, str(script.parent))
                runpy.run_path(str(script), run_name=ENTRY)
    except Exception as error:
        printed.write(f"raised {type(error).__name__}\n")
    finally:
        for name in set(sys.modules) - before[0]:
            if name.partition(".")[0] not in sys.stdlib_module_names:
                del sys.modules[name]
        sys.path[:], sys.dont_write_bytecode = before[1], before[3]
        for name in set(os.environ) - set(before[2]):
            del os.environ[name]
        importlib.invalidate_caches()
    return printed.getvalue()


MODULES = ["alpha", "beta", "pkg", "pkg.gamma", "pkg.sub", "pkg.sub.alpha", "space.delta"]
PACKAGES = {"pkg", "pkg.sub"}
VALUES = ["size", "rate", "_hidden", "max", "math"]  # few, so that they clash: also with a builtin and an import
FUNCTIONS = ["run", "build", "len"]


class Generator:
    """Every module has two values and a function, and prints what it finds in other modules, by every route."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = self.random.sample(MODULES, len(MODULES))
        self.values = {name: self.random.sample(VALUES, 2) for name in [*self.names, "pkg.start", "main"]}
        self.function = {name: self.random.choice(FUNCTIONS) for name in self.values}
        self.aliases = 0

    def launch(self):
        entry = self.random.choice(["main", "pkg.start"])
        sources = {self._path(name): self._module(name, self.names[at + 1 :]) for at, name in enumerate(self.names)}
        sources[self._path(entry)] = self._module(entry, self.names)
        return launch_of(sources, target=("main.py",) if entry == "main" else ("-m", entry))

    def _path(self, name):
        return name.replace(".", "/") + ("/__init__.py" if name in PACKAGES else ".py")

    def _module(self, name, later):
        first, second = self.values[name]
        function = self.function[name]
        number = self.random.randrange(100)
        body = self.random.choice(
            [
                f"return {first} + {second}",
                f"global {first}\n{first} += 1\nreturn {first}",
                f"{first} = 5\nreturn [{second} + {first} for {second} in range(2)][1]",
                f"class Local:\n    {first} = {first}\nreturn Local.{first}",
            ]
        )
        lines = [f"{first} = {number}", f"{second}: int = {number + 100}", f"def {function}():\n{indent(body, '    ')}"]
        if self.random.random() < 0.3:
            lines.append(f"__all__ = {[function, first]}")
        if self.random.random() < 0.25:
            return "\n".join(lines) + "\n"
        lines.append("print('begin', __name__)")
        if "math" not in (first, second):
            lines.append("import math\nprint(math.floor(2.5))")
        if "max" not in (first, second) and self.random.random() < 0.3:
            lines.append("print(max(1, 2))")
        for _ in range(self.random.randrange(2, 6) if later is self.names else self.random.randrange(3)):
            others = later if later and self.random.random() < 0.85 else self.names
            lines.append(self._placed(name, self.random.choice(others)))
        lines.append(f"print({first}, {second}, {function}())\nif __name__ == '__main__':\n    print('main')")
        return "\n".join(lines) + "\n"

    def _placed(self, name, other):
        self.aliases += 1
        use, local = self._use(name, other), self.random.choice(["size", "rate"])
        block = indent(use, "    ")
        if "*" in use:
            return use
        return self.random.choice(
            [
                use,
                use,
                f"def late{self.aliases}({local}=0):\n{block}\n    print({local})\nprint('now')\nlate{self.aliases}()",
                f"def never{self.aliases}():\n{block}",
                f"if str(1) == '{self.random.randrange(2)}':\n{block}",
                f"try:\n{block}\nexcept ImportError:\n    print('no')",
                f"for _ in range(2):\n{block}",
                f"class Holder{self.aliases}:\n{block}",
            ]
        )

    def _use(self, name, other):
        value, function, alias = self.random.choice(self.values[other]), self.function[other], f"m{self.aliases}"
        package = name if name in PACKAGES else name.rpartition(".")[0]
        source = other.removeprefix(package) if package and other.startswith(package + ".") else other
        parent, _, last = other.rpartition(".")
        star = function if name.startswith(other) else "*"  # a half-run package has only some of its names
        if self.random.random() < 0.4:
            return self.random.choice(
                [
                    f"from {source} import {function} as {alias}\nprint({alias}())",
                    f"from {source} import {value}, {function}\nprint({function}(), {value})",
                    f"from {source} import {star}\nprint({function}())",
                ]
            )
        statement, module = self.random.choice(
            [
                (f"import {other}", other),
                (f"import {other} as {alias}", alias),
                (f"from {parent} import {last}" if parent else f"import {last}", last),
                (f"import importlib\n{alias} = importlib.import_module({other!r})", alias),
            ]
        )
        use = self.random.choice(
            [
                f"print({module}.{value}, {module}.{function}())",
                f"{module}.{value} += 7\nprint({module}.{function}())",
                f"print(getattr({module}, {value!r}))",
                f"print(getattr({module}, str({function!r}))())",
                f"print((lambda module: module.{value})({module}))",
            ]
        )
        return f"{statement}\n{use}"
