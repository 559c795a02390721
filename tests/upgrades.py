"""A project whose made-up packages have been upgraded."""

from made_packages import make_environment, make_wheel
from support import quick_script


class Upgrades:
    def __init__(self, work):
        self.work = work
        self.wheels = work.root / "wheels"
        self.wheels.mkdir()
        work.environment |= {"PIP_FIND_LINKS": str(self.wheels), "PIP_NO_INDEX": "1"}
        del work.environment["PYTHONPATH"]

    def publish(self, name, changes=None, releases=8, **details):
        """Releases 1.0, 1.1 and so on. `changes` says what f(x) returns from some releases on."""
        returns = "x"
        for number in range(releases):
            returns = (changes or {}).get(number, returns)
            each = {key: it(number) if callable(it) else it for key, it in details.items()}
            make_wheel(self.wheels, name, f"1.{number}", returns, **each)

    def environment(self, folder, *pins, **options):
        return make_environment(self.work.root / folder, self.wheels, *pins, **options)

    def activate(self, folder):
        self.work.environment["PATH"] = f"{folder / 'bin'}:{self.work.environment['PATH']}"

    def sides(self, *names, last=7):
        """Two environments: with the first release of each package, and with the last."""
        return [
            self.environment(folder, *(f"{name}==1.{number}" for name in names))
            for folder, number in (("old", 0), ("new", last))
        ]

    def script(self, *names, result=None):
        """Each package's call is on a line of its own, which ends in its name as a comment."""
        lines = [f"import {', '.join(names)}"]
        lines += [f"of_{name} = {name}.f(0.1)  # {name}" for name in names]
        lines.append(f"save('model.npy', [{result or ', '.join(f'of_{it}' for it in names)}])")
        return self.work.write("train.py", quick_script("\n".join(lines)))

    def bisect(self, good, bad, *options, command=("python", "train.py"), env=None):
        sides = ("--good", good, "--bad", bad)
        return self.work.report("bisect", *sides, *options, "--", *command, env=env)


def blamed(result):
    """For each proved cause, its packages with their first bad releases."""
    assert all(cause["status"] == "proved" for cause in result["causes"]), result
    return [
        {row["name"]: row["first_bad"] for row in cause["packages"]} or cause["variables"]
        for cause in result["causes"]
    ]
